//! The text of a statement or an action, with places such as `{subject}` and `{takeover.values.total}`.

/// The fields of a correlation that a place can start with.
const FIELDS: [&str; 6] = ["confidence", "counts", "values", "window", "evidence", "id"];

#[derive(Debug, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    Subject,
    Count,
    Confidence,
    /// A position among the insight's scopes, and a path into that scope's correlation.
    Field(usize, Vec<String>),
}

#[derive(Debug)]
pub(crate) struct Template(Vec<Piece>);

impl Template {
    /// `scopes` has each scope's name and the paths below `counts` and `values` that it has.
    /// An error is a message and its help.
    pub fn parse(mut text: &str, scopes: &[(&str, Vec<String>)]) -> Result<Self, (String, String)> {
        let mut pieces = Vec::new();
        while let Some(at) = text.find(['{', '}']) {
            let (brace, rest) = text[at..].split_at(1);
            pieces.push(Piece::Text(text[..at].to_owned()));
            text = match (rest.strip_prefix(brace), rest.split_once('}')) {
                (Some(rest), _) => {
                    pieces.push(Piece::Text(brace.to_owned()));
                    rest
                }
                (None, Some((name, rest))) if brace == "{" => {
                    pieces.push(place(name.trim(), scopes)?);
                    rest
                }
                _ => {
                    let help = format!("write {brace}{brace} for the brace itself");
                    return Err((format!("a {brace} stands alone"), help));
                }
            };
        }
        pieces.push(Piece::Text(text.to_owned()));
        Ok(Self(pieces))
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }
}

fn place(name: &str, scopes: &[(&str, Vec<String>)]) -> Result<Piece, (String, String)> {
    let (head, path) = match name.split_once('.') {
        None if name == "subject" => return Ok(Piece::Subject),
        None if name == "count" => return Ok(Piece::Count),
        None if name == "confidence" => return Ok(Piece::Confidence),
        split => split.unwrap_or((name, "")),
    };
    let unknown = |help: String| (format!("there is nothing called {{{name}}}"), help);
    let Some(scope) = scopes.iter().position(|(scope, _)| *scope == head) else {
        let names: Vec<_> = scopes.iter().map(|(scope, _)| *scope).collect();
        let help = format!("write {{subject}}, {{count}}, {{confidence}} or {{SCOPE.FIELD}} for {}", names.join(", "));
        return Err(unknown(help));
    };
    let known = &scopes[scope].1;
    match path.split('.').next().unwrap_or_default() {
        "counts" | "values" if !known.iter().any(|it| it == path) => {
            Err(unknown(format!("the scope has {}", known.join(", "))))
        }
        field if !FIELDS.contains(&field) => Err(unknown(format!("a correlation has {}", FIELDS.join(", ")))),
        _ => Ok(Piece::Field(scope, path.split('.').map(str::to_owned).collect())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Template, (String, String)> {
        Template::parse(text, &[("big", vec!["values.total".to_owned()]), ("odd", Vec::new())])
    }

    #[test]
    fn any_text_is_a_template_or_an_error() {
        let (mut rng, parts) =
            (fastrand::Rng::with_seed(1), ["{", "}", "big", ".", "values", "total", "é", "subject", " "]);
        let mut random = || (0..rng.usize(..9)).map(|_| parts[rng.usize(..parts.len())]).collect::<String>();
        let accepted = (0..20_000).filter(|_| parse(&random()).is_ok()).count();
        assert!((1_000..19_000).contains(&accepted), "{accepted}");
        assert!(["{", "a}", "{}", "{big}", "{big.values.totl}", "{bog.id}"].iter().all(|text| parse(text).is_err()));
    }
}
