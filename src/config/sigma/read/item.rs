//! One line of a selection: a field, its modifiers and its values.

use corrflow_dataflows::condition::{
    Case, Comparison, Condition, Detection, Expected, Placement, RegexFlags, TimePart, Wildcard,
};
use corrflow_dataflows::number::Number;
use rsigma_parser::{Modifier, parse_field_spec};

use super::pattern::Pattern;
use super::pcre;
use super::yaml::Yaml;
use crate::config::sigma::report::{Fault, Reason};

/// Several placeholders in one value multiply.
const MAX_EXPANDED: usize = 1_000_000;

/// Gives the values of the pipeline's list for a placeholder's name.
pub(crate) type Lists<'a> = &'a (dyn Fn(&str) -> Option<Vec<String>> + Sync);

/// What the values are taken for.
#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Text,
    Regex,
    Network,
    Field,
    Exists,
    TimePart(TimePart),
}

#[derive(Default)]
struct Modifiers {
    kind: Kind,
    placement: Option<Placement>,
    comparison: Option<Comparison>,
    flags: RegexFlags,
    /// `windash` and the encodings, in their order.
    transformations: Vec<Modifier>,
    is_cased: bool,
    needs_all: bool,
    is_negated: bool,
    expands: bool,
}

/// The test of `key: values`. Without a field in the key, the values are keywords.
pub(super) fn read(key: &str, values: &Yaml, lists: Lists<'_>) -> Result<Detection, Fault> {
    let spec = parse_field_spec(key).map_err(|error| Reason::Invalid.because(error.to_string()))?;
    let mut modifiers = Modifiers::read(&spec.modifiers)?;
    let values = Some(values.items()).filter(|items| !items.is_empty()).unwrap_or(&[Yaml::Null]);
    if spec.name.is_none() {
        modifiers.placement.get_or_insert(Placement::Anywhere);
        if values.contains(&Yaml::Null) || modifiers.kind == Kind::Exists {
            return Err(Reason::Invalid.because("there is neither a field nor a keyword"));
        }
    }
    let test = |expected: Vec<Expected>| match &spec.name {
        Some(name) => Detection::Field(name.clone(), expected),
        None => Detection::Keywords(expected),
    };
    let detection = if modifiers.kind == Kind::Exists {
        let wanted = values[0].truth().filter(|_| values.len() == 1);
        modifiers.is_negated ^= !wanted.ok_or_else(|| Reason::Invalid.because("`exists` takes true or false"))?;
        test(vec![Expected::Exists])
    } else {
        let each = values.iter().map(|value| modifiers.expected(value, lists)).collect::<Result<Vec<_>, _>>()?;
        if modifiers.needs_all && each.len() > 1 {
            Detection::All(each.into_iter().map(test).collect())
        } else {
            test(each.into_iter().flatten().collect())
        }
    };
    Ok(if modifiers.is_negated { Detection::Not(detection.into()) } else { detection })
}

impl Modifiers {
    fn read(written: &[Modifier]) -> Result<Self, Fault> {
        use Modifier as M;
        let (mut it, mut kinds, mut placements, mut comparisons) = (Self::default(), vec![], vec![], vec![]);
        for modifier in written {
            match modifier {
                M::Contains => placements.push(Placement::Anywhere),
                M::StartsWith => placements.push(Placement::Start),
                M::EndsWith => placements.push(Placement::End),
                M::Gt => comparisons.push(Comparison::Greater),
                M::Gte => comparisons.push(Comparison::AtLeast),
                M::Lt => comparisons.push(Comparison::Less),
                M::Lte => comparisons.push(Comparison::AtMost),
                M::Re => kinds.push(Kind::Regex),
                M::Cidr => kinds.push(Kind::Network),
                M::FieldRef => kinds.push(Kind::Field),
                M::Exists => kinds.push(Kind::Exists),
                M::Minute => kinds.push(Kind::TimePart(TimePart::Minute)),
                M::Hour => kinds.push(Kind::TimePart(TimePart::Hour)),
                M::Day => kinds.push(Kind::TimePart(TimePart::Day)),
                M::Week => kinds.push(Kind::TimePart(TimePart::Week)),
                M::Month => kinds.push(Kind::TimePart(TimePart::Month)),
                M::Year => kinds.push(Kind::TimePart(TimePart::Year)),
                M::IgnoreCase => it.flags.ignores_case = true,
                M::Multiline => it.flags.is_multiline = true,
                M::DotAll => it.flags.dot_matches_newline = true,
                M::Cased => it.is_cased = true,
                M::All => it.needs_all = true,
                M::Neq => it.is_negated = true,
                M::Expand => it.expands = true,
                M::WindAsh | M::Base64 | M::Base64Offset | M::Wide | M::Utf16 | M::Utf16be => {
                    it.transformations.push(*modifier);
                }
            }
        }
        // Each adds a wildcard at its own end, so two different ones add both.
        it.placement = placements.into_iter().reduce(|a, b| if a == b { a } else { Placement::Anywhere });
        (it.kind, it.comparison) = (kinds.first().copied().unwrap_or_default(), comparisons.first().copied());
        let is_text = it.kind == Kind::Text && it.comparison.is_none();
        let fits = kinds.len() <= 1
            && comparisons.len() <= 1
            && it.transformations.len() <= if is_text { 4 } else { 0 }
            && (it.comparison.is_none() || matches!(it.kind, Kind::Text | Kind::TimePart(_)))
            && (it.placement.is_none() || is_text || matches!(it.kind, Kind::Regex | Kind::Field))
            && (it.flags == RegexFlags::default() || it.kind == Kind::Regex);
        if fits { Ok(it) } else { Err(Reason::Invalid.because("the modifiers do not go together")) }
    }

    /// The tests for one value, any of which may hold.
    fn expected(&self, value: &Yaml, lists: Lists<'_>) -> Result<Vec<Expected>, Fault> {
        let Some(text) = value.text() else {
            let detail = "a value is a map or a list; join the parts of a field's name with dots";
            return if *value == Yaml::Null { Ok(vec![Expected::Null]) } else { Err(Reason::Invalid.because(detail)) };
        };
        let mut expected = Vec::new();
        match self.expands {
            true => expanded(text, lists)?.iter().try_for_each(|text| self.add(text, &mut expected))?,
            false => self.add(text, &mut expected)?,
        }
        // A number also equals its other spellings. A whole one stays text, which can be indexed.
        let is_equality = self.kind == Kind::Text && self.placement.is_none() && self.comparison.is_none();
        if matches!(value, Yaml::Number(_)) && is_equality && self.transformations.is_empty() {
            expected.extend(number(text).ok().map(|number| match number.to_string() {
                _ if text.contains('.') => Expected::Number(Comparison::Equal, number),
                decimal if decimal != text => Expected::Text(Wildcard::literal(&decimal), Case::Insensitive),
                // Data frames write whole numbers so, in a column that has gaps.
                decimal => Expected::Text(Wildcard::literal(&format!("{decimal}.0")), Case::Insensitive),
            }));
        }
        Ok(expected)
    }

    fn add(&self, text: &str, expected: &mut Vec<Expected>) -> Result<(), Fault> {
        let case = if self.is_cased { Case::Sensitive } else { Case::Insensitive };
        let placement = self.placement.unwrap_or(Placement::Whole);
        match (self.kind, self.comparison) {
            (Kind::Regex, _) => expected.push(checked(Expected::Regex(pcre::translated(text), self.flags))?),
            (Kind::Network, _) => expected.push(checked(Expected::Network(text.trim().to_owned()))?),
            (Kind::Field, _) if text.is_empty() => return Err(Reason::Invalid.because("`fieldref` names no field")),
            (Kind::Field, _) => expected.push(Expected::Field(text.to_owned(), placement, case)),
            (Kind::TimePart(part), comparison) => {
                let number =
                    text.parse().map_err(|_| Reason::Invalid.because(format!("{text:?} is no whole number")))?;
                expected.push(Expected::TimePart(part, comparison.unwrap_or(Comparison::Equal), number));
            }
            (_, Some(comparison)) => expected.push(Expected::Number(comparison, number(text)?)),
            (_, None) => {
                let mut patterns = vec![Pattern::parse(text)];
                for modifier in &self.transformations {
                    let each = patterns.into_iter().map(|pattern| pattern.transformed(*modifier));
                    patterns = each.collect::<Result<Vec<_>, _>>()?.concat();
                }
                let each = patterns.into_iter().flat_map(|pattern| pattern.expected(placement, case));
                expected.extend(each.map(checked).collect::<Result<Vec<_>, _>>()?);
            }
        }
        Ok(())
    }
}

pub(super) fn number(text: &str) -> Result<Number, Fault> {
    let number = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(Number::from),
        None => Number::read(text).filter(Number::is_finite),
    };
    number.ok_or_else(|| Reason::Invalid.because(format!("{text:?} is not a number")))
}

/// What does not compile must be found here, where it stops only its own rule.
fn checked(expected: Expected) -> Result<Expected, Fault> {
    if matches!(expected, Expected::Regex(..) | Expected::Network(_)) {
        let compiled = Condition::detect(&Detection::Keywords(vec![expected.clone()]), &mut |_| Ok(0));
        compiled.map_err(|error| Reason::Invalid.because(format!("{}; {}", error.message, error.help)))?;
    }
    Ok(expected)
}

/// The text with each value of a list in place of `%NAME%`.
fn expanded(text: &str, lists: Lists<'_>) -> Result<Vec<String>, Fault> {
    let (mut texts, mut rest) = (vec![String::new()], text);
    while let Some(first) = rest.chars().next() {
        let placeholder = rest.strip_prefix('%').and_then(|it| it.split_once('%')).filter(|it| !it.0.is_empty());
        let Some((name, after)) = placeholder else {
            let (plain, length) = match rest.get(..2) {
                Some("\\%") => ("%", 2),
                Some(escaped @ "\\\\") => (escaped, 2),
                _ => (&rest[..first.len_utf8()], first.len_utf8()),
            };
            texts.iter_mut().for_each(|text| text.push_str(plain));
            rest = &rest[length..];
            continue;
        };
        let name: String = name.chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        let mut values = lists(&name).ok_or_else(|| Reason::NoList.because(format!("add `{name}` to [lists]")))?;
        if texts.len().saturating_mul(values.len()) > MAX_EXPANDED {
            return Err(Reason::Unsupported.because(format!("its placeholders give more than {MAX_EXPANDED} values")));
        }
        // A backslash at the end of a value must not escape what follows it.
        let is_open = |value: &&mut String| value.chars().rev().take_while(|c| *c == '\\').count() % 2 == 1;
        values.iter_mut().filter(is_open).for_each(|value| value.push('\\'));
        texts = texts.iter().flat_map(|text| values.iter().map(move |value| format!("{text}{value}"))).collect();
        rest = after;
    }
    Ok(texts)
}
