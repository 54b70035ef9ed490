//! The C ABI. `include/laketail.h` is generated from this module, doc comments included.

// What callers must ensure is stated once, at the top of the header.
#![allow(clippy::missing_safety_doc)]

mod arguments;
mod error;
mod host;
mod plan;
mod scanner;

use std::ffi::c_char;

/// Changes whenever a program built against an older header could misbehave.
pub const LAKETAIL_ABI_VERSION: u32 = 1;

/// The `LAKETAIL_ABI_VERSION` of the loaded library. Use no other function unless it equals the header's.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_abi_version() -> u32 {
    LAKETAIL_ABI_VERSION
}

/// The release, such as "0.1.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn laketail_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn the_header_is_the_generated_one() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
        let header = cbindgen::Builder::new()
            .with_config(config)
            .with_src(root.join("src/c/mod.rs"))
            .generate()
            .unwrap();
        let path = root.join("../include/laketail.h");
        if std::env::var_os("LAKETAIL_WRITE_HEADER").is_some() {
            header.write_to_file(&path);
        }
        let mut generated = Vec::new();
        header.write(&mut generated);
        assert!(
            std::fs::read(path).unwrap() == generated,
            "include/laketail.h is out of date; run `make header`"
        );
    }
}
