//! Link options that make the library a safe guest in another program.

fn main() {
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
