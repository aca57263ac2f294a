//! The advice in messages about files and records is for pipelines. A scan has flags in place of their keys.

const WITH_ENCODING: &str = "name its encoding, such as with --encoding windows-1252";
const REWORDINGS: [(&str, &str); 7] = [
    ("set the source's `encoding`, such as encoding = \"windows-1252\"", WITH_ENCODING),
    ("set `encoding`, such as encoding = \"windows-1252\"", WITH_ENCODING),
    ("set `encoding` to", "give --encoding"),
    ("which `encoding` does", "which --encoding does"),
    ("so only its start is kept", "so it is not scanned"),
    (", or raise max_record_size", ""),
    (", and `raw` says where", ""),
];
/// Keys that only a mapping can give to a scan.
const MAPPING_KEYS: [&str; 5] = ["`format`", "format = ", "`pattern`", "`records`", "records = "];

/// The message, with advice that the user of a scan can follow.
pub(super) fn for_scan(message: &str) -> String {
    let message = REWORDINGS.iter().fold(message.to_owned(), |text, (old, new)| text.replace(old, new));
    match message.rsplit_once("; ") {
        Some((fault, advice)) if MAPPING_KEYS.iter().any(|key| advice.contains(key)) => {
            format!("{fault}; if the file is of another kind, see --logsource and --mappings")
        }
        _ => message,
    }
}
