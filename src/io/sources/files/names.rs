//! Recognises the names that rotation gives a log's earlier files.

const COMPRESSED: [&str; 9] = [".gz", ".zst", ".zstd", ".xz", ".bz2", ".lz4", ".lzo", ".zip", ".Z"];
const BACKUP_SUFFIXES: [&str; 3] = [".old", ".bak", ".backup"];
const SEPARATORS: [char; 3] = ['.', '-', '_'];
const DATE_DIGITS: usize = 8;

/// How certain it is that a name is that of a rotated file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Certainty {
    /// Such as `app.log.1`, `app.log-20260302` and `app.log.gz`.
    Sure,
    /// Such as `app-1.log`, which may as well be a log of its own.
    Possible,
}

pub(super) fn without_compression(name: &str) -> &str {
    COMPRESSED.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

/// Each way to split a number or a date off the end.
fn splits(name: &str) -> impl Iterator<Item = (&str, &str)> {
    let start = name.trim_end_matches(|it: char| it.is_ascii_digit() || SEPARATORS.contains(&it) || it == 'T').len();
    let cuts = name.match_indices(SEPARATORS).map(|(at, _)| at).filter(move |at| *at >= start.max(1));
    cuts.map(|at| name.split_at(at)).filter(|(_, suffix)| digits(suffix) > 0)
}

fn digits(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_digit).count()
}

/// The logs that a file of this name may have been rotated from.
pub(super) fn origins(name: &str) -> Vec<(String, Certainty)> {
    let plain = without_compression(name);
    let mut origins = Vec::from_iter((plain != name).then(|| (plain.to_owned(), Certainty::Sure)));
    // As `renamecopy` calls a file until it is copied.
    origins.extend(name.strip_suffix(".tmp").map(|log| (log.to_owned(), Certainty::Sure)));
    // `addextension` puts a word after the number.
    let aside = BACKUP_SUFFIXES.iter().find_map(|suffix| plain.strip_suffix(suffix));
    origins.extend(splits(aside.unwrap_or(plain)).map(|(log, suffix)| {
        let is_sure = suffix.starts_with('.') || digits(suffix) >= DATE_DIGITS;
        (log.to_owned(), if is_sure { Certainty::Sure } else { Certainty::Possible })
    }));
    let parts = plain.rsplit_once('.').into_iter();
    let inner = parts.flat_map(|(stem, extension)| {
        let added = move |stem: &str| (aside.is_none() && digits(extension) == 0).then(|| stem.to_owned());
        splits(stem).flat_map(move |(stem, _)| added(stem).into_iter().chain([format!("{stem}.{extension}")]))
    });
    origins.extend(aside.map(str::to_owned).into_iter().chain(inner).map(|log| (log, Certainty::Possible)));
    origins
}

/// Whether two names differ only in their numbers and their compression.
pub(super) fn are_of_one_series(one: &str, other: &str) -> bool {
    let words = |name| without_compression(name).split(|it: char| it.is_ascii_digit()).filter(|word| !word.is_empty());
    words(one).eq(words(other))
}

/// Orders the names of a series that counts upwards.
pub(super) fn numbers(name: &str) -> Vec<u128> {
    without_compression(name).split(|it: char| !it.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// Whether two names of one series differ in a date, and so are not those of two hosts.
pub(super) fn differ_in_date(one: &str, other: &str) -> bool {
    let runs = |name| without_compression(name).split(|it: char| !it.is_ascii_digit()).filter(|run| !run.is_empty());
    let is_year = |run: &str| matches!(run.len(), 4 | DATE_DIGITS..) && run.starts_with("20");
    let Some(year) = runs(one).position(is_year) else { return false };
    // Past the day, a number may be a host's again.
    let mut before = runs(one).skip(year).scan(0, |seen, run| Some(std::mem::replace(seen, *seen + run.len())));
    let differing = runs(one).zip(runs(other)).position(|(one, other)| one != other);
    differing.and_then(|at| before.nth(at.checked_sub(year)?)).is_some_and(|seen| seen < DATE_DIGITS)
}

#[cfg(test)]
mod tests {
    use super::Certainty::*;
    use super::*;

    #[test]
    fn rotated_names_lead_back_to_their_log() {
        let certainty = |name| origins(name).into_iter().find(|(log, _)| log == "app.log").map(|(_, it)| it);
        for name in [
            "app.log.1",
            "app.log.12.gz",
            "app.log.gz",
            "app.log.tmp",
            "app.log.1.old",
            "app.log.2.old.gz",
            "app.log-20260302",
            "app.log.2026-03-02T10.zst",
        ] {
            assert_eq!(certainty(name), Some(Sure), "{name}");
        }
        for name in ["app.1.log", "app-20260302.log.gz", "app.log-2", "app.log.1.done", "app.log.old"] {
            assert_eq!(certainty(name), Some(Possible), "{name}");
        }
        for name in ["app.log", "app.log~", "app.logs.1", "app-b.log", "app.log.", ".1", "é.1", ""] {
            assert_eq!(certainty(name), None, "{name}");
        }
        assert!(are_of_one_series("app.1.log", "app.10.log.gz") && !are_of_one_series("app.1.log", "app-1.log"));
        assert!(differ_in_date("web1-2026-03-01.log", "web1-2026-03-02.log"));
        assert!(!differ_in_date("web1-20260301.log", "web2-20260302.log"));
        assert!(!differ_in_date("20260301-1.log", "20260301-2.log"));
    }
}
