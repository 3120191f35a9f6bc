//! The C header is what `src/abi.rs` says.

use std::path::Path;

#[test]
fn header_matches_generated_output() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let (file, mut text) = (root.join("include/runlens_plugin.h"), Vec::new());
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(root.join("src/abi.rs"))
        .generate()
        .unwrap()
        .write(&mut text);
    if std::env::var_os("RUNLENS_WRITE_HEADER").is_some() {
        std::fs::write(&file, &text).unwrap();
    }
    let [stored, generated] = [std::fs::read(file).unwrap(), text]
        .map(|bytes| String::from_utf8(bytes).unwrap().replace('\r', ""));
    assert_eq!(stored, generated, "write it anew, as its first lines say");
}
