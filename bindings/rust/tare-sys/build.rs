//! Finds or builds the libraries, and makes the declarations from their headers.

use bindgen::callbacks::{EnumVariantValue, ParseCallbacks};
use std::path::{Path, PathBuf};
use std::{env, error::Error, fs};

const HEADERS: [&str; 6] = ["base", "tare", "models", "chat", "embed", "speech"];

/// Gives `TARE_TYPE_F32` the name `tare_type::F32`.
#[derive(Debug)]
struct ShortNames;

impl ParseCallbacks for ShortNames {
    fn enum_variant_name(
        &self,
        of: Option<&str>,
        name: &str,
        _: EnumVariantValue,
    ) -> Option<String> {
        let words = name.strip_prefix("TARE_")?;
        of.filter(|of| of.trim_start_matches("enum ").starts_with("tare_"))?;
        Some(words.split_once('_').map_or(words, |(_, rest)| rest).into())
    }
}

/// The headers give each enumeration a fixed size by a typedef before it. This joins the two.
fn with_typed_enumerations(header: &str) -> String {
    let mut name = "";
    let lines = header.lines().map(|line| {
        let typedef = line.strip_prefix("typedef int32_t ").and_then(|rest| rest.strip_suffix(';'));
        match (std::mem::take(&mut name), typedef) {
            (_, Some(found)) if header.contains(&format!("{line}\nenum")) => {
                name = found;
                format!("enum {found} : int32_t; typedef enum {found} {found};")
            }
            ("", _) if line.starts_with("#include <tare/") => String::new(),
            ("", _) => line.into(),
            (name, _) => line.replacen("enum", &format!("enum {name} : int32_t"), 1),
        }
    });
    lines.map(|line| line + "\n").collect()
}

/// Returns the folder of the headers.
fn find_or_build(root: &Path) -> PathBuf {
    let version = env!("CARGO_PKG_VERSION");
    if pkg_config::Config::new().atleast_version(version).probe("tare-models").is_ok() {
        return pkg_config::get_variable("tare-models", "includedir")
            .expect("no includedir")
            .into();
    }
    let prefix = cmake::Config::new(root)
        .profile("Release")
        .no_default_flags(true)
        .define("CMAKE_C_FLAGS", "")
        .define("TARE_COMMAND", "OFF")
        .define("CMAKE_INSTALL_LIBDIR", "lib")
        .build();
    println!("cargo::rustc-link-search=native={}", prefix.join("lib").display());
    println!("cargo::rustc-link-lib=tare-models");
    println!("cargo::rustc-link-lib=tare");
    for folder in ["api", "cmake", "models", "plugins", "runtime", "shaders", "support"] {
        println!("cargo::rerun-if-changed={}", root.join(folder).display());
    }
    prefix.join("include")
}

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..").canonicalize()?;
    let headers = find_or_build(&root).join("tare");
    let mut source = String::new();
    for name in HEADERS {
        source += &with_typed_enumerations(&fs::read_to_string(headers.join(format!("{name}.h")))?);
    }
    bindgen::builder()
        .header_contents("tare.h", &source)
        .allowlist_item("(tare|TARE)_.*")
        .newtype_enum("tare_.*")
        .prepend_enum_name(false)
        .derive_default(true)
        .use_core()
        .parse_callbacks(Box::new(ShortNames))
        .generate()?
        .write_to_file(Path::new(&env::var("OUT_DIR")?).join("bindings.rs"))?;
    Ok(())
}
