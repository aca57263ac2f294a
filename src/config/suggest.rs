//! The "did you mean" and the examples of messages.

/// A longer list of choices is cut short.
const MAX_LISTED: usize = 32;
/// Comparing names takes the product of their lengths.
const MAX_COMPARED_BYTES: usize = 200;

/// A value for each key, to show where one is missing or has the wrong shape.
const EXAMPLES: &[(&str, &str)] = &[
    ("name", r#""payments""#),
    ("max_depth", "3"),
    ("suspend_below", "10"),
    ("narrow_to", "0.5"),
    ("max_shed", "0.5"),
    ("never", r#"["suspend", "shed_input"]"#),
    ("max_cluster", "32"),
    ("min_scopes", "2"),
    ("warm_up", "7"),
    ("path", r#""cards.jsonl""#),
    ("records", r#""Records""#),
    ("nulls", r#"["NA"]"#),
    ("max_record_size", r#""4MiB""#),
    ("derive", r#"{ total = "price * quantity" }"#),
    ("time", r#""occurred_at""#),
    ("arrival", r#""received_at""#),
    ("time_format", r#""unix_ms""#),
    ("time_zone", r#""Europe/Paris""#),
    ("year", "2026"),
    ("event_id", r#""payment_id""#),
    ("entities", r#"{ customer = "holder.id" }"#),
    ("identifiers", r#"{ card = "card_number" }"#),
    ("primary_key", r#""id""#),
    ("key", r#""card_number""#),
    ("matches", r#""payee""#),
    ("ttl", r#""30d""#),
    ("broadcast", r#"{ key = "airport", matches = "origin" }"#),
    ("horizon", r#""30d""#),
    ("measure", r#""sum(amount)""#),
    ("scopes", r#"["takeover"]"#),
    ("statement", r#""{subject} may have been taken over""#),
    ("operator", r#""co_occurrence""#),
    ("entity", r#""customer""#),
    ("priority", "10"),
    ("state_budget", r#""256MiB""#),
    ("window", r#"{ tumbling = "5m" }"#),
    ("values", r#"{ total = "sum($decline.amount)" }"#),
    ("having", r#""total > 500""#),
    ("min_confidence", "0.5"),
    ("max_evidence", "20"),
    ("role", r#""decline""#),
    ("source", r#""cards""#),
    ("where", r#""amount >= 100""#),
    ("fields", r#"["amount"]"#),
    ("min", "1"),
    ("max", "0"),
    ("weight", "0.6"),
    ("distinct", r#""card_number""#),
    ("within", r#""10m""#),
    ("overlap", r#""all""#),
    ("max_skipped", "256"),
    ("times", "3"),
    ("absent", "true"),
    ("provided", r#""payee = $added.payee""#),
];

/// A whole line that sets `key`, if we know one.
pub(super) fn example(key: &str) -> Option<String> {
    EXAMPLES.iter().find(|(known, _)| *known == key).map(|(_, value)| format!("{key} = {value}"))
}

/// The choice that `wrong` is probably a misspelling of.
pub(super) fn nearest<'a>(wrong: &str, choices: &'a [impl AsRef<str>]) -> Option<&'a str> {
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
