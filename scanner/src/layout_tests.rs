//! The source keeps the shape that `docs/architecture.md` draws.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// From the top. A folder may use those on its own line and below.
const ROOMS: [&[&str]; 10] = [
    &["bin", "fuzzing", "layout_tests", "lib", "released_tests"],
    &["session", "doris", "verify"],
    &["plan"],
    &["scan"],
    &["catalog"],
    &["source"],
    &["files"],
    &["storage", "drivers"],
    &["merge", "spill", "filter", "sql", "output", "range", "columns"],
    &["host", "error", "process", "reference", "suggest", "sync"],
];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn name(path: &Path) -> String {
    path.file_stem().unwrap().to_string_lossy().into_owned()
}

/// Of a file, or of all below a folder, without comments and tests.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return entries(path).iter().map(|entry| code(entry)).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {" && name(path) != "tests");
    Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n")
}

/// The first word of each path that starts with `prefix`, also where several stand in braces.
fn used(code: &str, prefix: &str) -> BTreeSet<String> {
    let first_word = |text: &str| {
        text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().to_owned()
    };
    let mut words = BTreeSet::new();
    for rest in code.split(prefix).skip(1) {
        match rest.strip_prefix('{') {
            Some(list) => words.extend(list[..list.find('}').unwrap()].split(',').map(first_word)),
            None => words.extend([first_word(rest)]),
        }
    }
    words
}

#[test]
fn no_folder_uses_one_above_it() {
    let line = |room: &str| ROOMS.iter().position(|rooms| rooms.contains(&room));
    // What `lib.rs` exports of the upper rooms.
    let exported = |word: &str| line(if word == "Host" || word == "Scanner" { "scan" } else { word });
    for room in entries(&root()) {
        let own =
            line(&name(&room)).unwrap_or_else(|| panic!("{} has no place in the layout", room.display()));
        for word in used(&code(&room), "crate::") {
            assert!(exported(&word).is_none_or(|other| other >= own), "{} uses `{word}`", room.display());
        }
    }
}

#[test]
fn a_source_and_its_crate_are_named_only_where_they_belong() {
    for room in entries(&root()).into_iter().chain(entries(&root().join("source"))) {
        if !matches!(&*name(&room), "source" | "paimon" | "layout_tests") {
            let code = code(&room).replace("source::paimon::", "");
            assert!(!code.contains("paimon::"), "{} names the `paimon` crate", room.display());
        }
    }
    for source in ["fluss", "paimon"] {
        let others = used(&code(&root().join("source").join(source)), "crate::source::");
        assert!(others.iter().all(|other| other == "lake" || other == source), "{source} uses {others:?}");
    }
}

fn assert_no_circle(folder: &Path) {
    let is_crate = folder.join("lib.rs").exists() || folder.join("main.rs").exists();
    let mut uses = BTreeMap::new();
    for entry in entries(folder) {
        if entry.is_dir() {
            assert_no_circle(&entry);
        }
        let siblings = match (is_crate, entry.is_dir()) {
            (true, _) => used(&code(&entry), "crate::"),
            (false, true) => used(&code(&entry), "super::super::"),
            (false, false) => used(&code(&entry), "use super::"),
        };
        uses.insert(name(&entry), siblings);
    }
    while let Some(leaf) =
        uses.keys().find(|own| uses[*own].iter().all(|other| other == *own || !uses.contains_key(other)))
    {
        uses.remove(&leaf.clone());
    }
    assert!(uses.is_empty(), "in {}, these lead into a circle: {:?}", folder.display(), uses.keys());
}

#[test]
fn no_files_import_one_another() {
    assert_no_circle(&root());
    assert_no_circle(&root().join("../../ffi/src"));
}
