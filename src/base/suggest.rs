//! The "did you mean" of messages.

/// A longer list of choices is cut short.
const MAX_LISTED: usize = 40;
/// Comparing names takes the product of their lengths.
const MAX_COMPARED_BYTES: usize = 200;

/// The choice that `wrong` is probably a misspelling of.
pub(crate) fn nearest<'a>(wrong: &str, choices: &'a [impl AsRef<str>]) -> Option<&'a str> {
    if wrong.len() > MAX_COMPARED_BYTES {
        return None;
    }
    let wrong = wrong.to_lowercase();
    let allowed = (wrong.chars().count() + 1) / 3;
    let scored = choices.iter().map(|choice| {
        let choice = choice.as_ref();
        (strsim::osa_distance(&wrong, &choice.trim().to_lowercase()), choice)
    });
    let misspelt = scored.filter(|(distance, _)| *distance <= allowed).min_by_key(|(distance, _)| *distance);
    misspelt.map(|(_, choice)| choice).or_else(|| {
        // `lateness` for `allowed_lateness`, where that leaves no doubt.
        let mut longer = choices.iter().map(AsRef::as_ref).filter(|choice| choice.split('_').any(|word| word == wrong));
        longer.next().filter(|_| longer.next().is_none())
    })
}

/// The nearest choice, or else all of them. `plural` says what they are.
pub(crate) fn choose(wrong: &str, plural: &str, choices: &[impl AsRef<str>]) -> String {
    match nearest(wrong, choices) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None if choices.is_empty() => format!("there are no {plural}"),
        None => {
            let listed: Vec<_> =
                choices.iter().take(MAX_LISTED).map(|choice| format!("`{}`", choice.as_ref())).collect();
            let more = if choices.len() > MAX_LISTED { " and more" } else { "" };
            format!("the {plural} are {}{more}", listed.join(", "))
        }
    }
}
