//! Links the program at a fixed address on Linux, as Go's are.
//!
//! Otherwise the loader rewrites 65,000 pointers at each start, which is a fifth of a small bundle's `check`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
