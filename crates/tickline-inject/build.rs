//! Names the library, and keeps it loaded: its thread and its callbacks outlive any `dlclose`.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtickline.so,-z,nodelete");
}
