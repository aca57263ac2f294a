//! Suggests what the user may have meant when `corrflow explain` is asked about an entity that no record names.

const KEPT: usize = 5;
/// Longer names are skipped, as the cost of a comparison is the product of the two lengths.
const MAX_COMPARED_BYTES: usize = 200;
const MAX_EDITS: usize = 2;

#[derive(Default)]
pub(super) struct SimilarNames {
    /// The best so far, each with its distance. One that is not alike at all still shows what keys look like.
    best: Vec<(usize, String)>,
    is_found: bool,
}

impl SimilarNames {
    /// Whether a name that was read is the one wanted. Until one is, the most similar are kept.
    pub fn is_same(&mut self, wanted: &str, name: &str) -> bool {
        self.is_found |= name == wanted;
        if !self.is_found && name.len() <= MAX_COMPARED_BYTES && self.best.iter().all(|(_, kept)| kept != name) {
            let distance = distance(wanted, name);
            let place = self.best.partition_point(|(other, _)| *other <= distance);
            if place < KEPT {
                self.best.insert(place, (distance, name.to_owned()));
                self.best.truncate(KEPT);
            }
        }
        name == wanted
    }

    pub fn names(&self) -> Vec<String> {
        let has_alike = self.best.first().is_some_and(|(distance, _)| *distance < usize::MAX);
        let shown = self.best.iter().filter(|(distance, _)| !has_alike || *distance < usize::MAX);
        shown.map(|(_, name)| name.clone()).collect()
    }
}

fn distance(wanted: &str, name: &str) -> usize {
    let (wanted, name) = (wanted.trim().to_lowercase(), name.trim().to_lowercase());
    let edits = (wanted.len().abs_diff(name.len()) <= MAX_EDITS).then(|| strsim::osa_distance(&wanted, &name));
    match edits.filter(|edits| *edits <= MAX_EDITS && *edits < wanted.len()) {
        Some(edits) => edits,
        // A part of a composite key, or an identifier without its kind.
        None if name.contains(&wanted) || wanted.contains(&name) => MAX_EDITS + 1,
        None => usize::MAX,
    }
}
