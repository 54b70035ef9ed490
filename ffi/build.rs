//! Link options that make the library a safe guest in another program.

fn main() {
    // `make dist` links the shared library itself, and its linker refuses one of these.
    if std::env::var("OUT_DIR").is_ok_and(|folder| folder.contains("-unknown-linux-gnu/packaged/")) {
        return;
    }
    for option in [
        // Some dependencies mark functions for export. Only ours may be, and all others bind locally.
        "--exclude-libs,ALL",
        // I/O threads may outlive `dlclose`, so the code must stay mapped.
        "-z,nodelete",
        "-soname,liblaketail.so",
    ] {
        println!("cargo::rustc-link-arg-cdylib=-Wl,{option}");
    }
}
