//! The functions: their names, what they take, and the messages for a call that does not fit.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use corrflow_times::{TimeParser, zone_named};
use jiff::tz::TimeZone;
use regex::{Regex, RegexBuilder};

use super::address::{self, Networks};
use super::pairs::Pairs;
use super::term::Term;
use super::tree::{Check, Comparison, Computed, Measure, Moment, Numeric, Test, Text};
use super::{ConditionError, decode};
use crate::number::{DecimalMark, Number};

const MAX_PATTERNS: usize = 64;
const MAX_COMPILED_PATTERN_BYTES: usize = 10 << 20;
/// The end of an arity that has no limit.
const ANY: usize = usize::MAX;

type Result<T> = std::result::Result<T, ConditionError>;

pub(super) struct Function {
    name: &'static str,
    arity: RangeInclusive<usize>,
    example: &'static str,
    build: fn(&mut Call<'_>) -> Result<Term>,
}

static FUNCTIONS: &[Function] = &[
    Function { name: "abs", arity: 1..=1, example: "amount", build: |call| Ok(Measure::Abs(call.number()?).into()) },
    Function { name: "base64_decode", arity: 1..=1, example: "payload", build: |call| converted(call, decode::base64) },
    Function { name: "cef", arity: 2..=2, example: "message, 'src'", build: |call| paired(call, Pairs::Cef) },
    Function { name: "coalesce", arity: 2..=ANY, example: "amount, 0", build: coalesce },
    Function {
        name: "concat",
        arity: 2..=ANY,
        example: "host, ':', port",
        build: |call| Ok(Term::Computed(Computed::Concat(call.rest(Call::text)?))),
    },
    Function {
        name: "distance_km",
        arity: 4..=4,
        example: "lat, lon, 48.86, 2.35",
        build: |call| Ok(Measure::DistanceKm([call.number()?, call.number()?, call.number()?, call.number()?]).into()),
    },
    Function { name: "hour_of_day", arity: 1..=2, example: "at, 'Europe/Paris'", build: hour_of_day },
    Function { name: "in_network", arity: 2..=ANY, example: "src_ip, '10.0.0.0/8', 'fd00::/8'", build: in_network },
    Function { name: "ip", arity: 1..=1, example: "src_ip", build: |call| converted(call, address::canonical) },
    Function { name: "length", arity: 1..=1, example: "query", build: |call| Ok(Measure::Length(call.text()?).into()) },
    Function { name: "logfmt", arity: 2..=2, example: "message, 'user'", build: |call| paired(call, Pairs::Logfmt) },
    Function { name: "lower", arity: 1..=1, example: "email", build: |call| unary(call, Computed::Lower) },
    Function {
        name: "normalize",
        arity: 1..=1,
        example: "name",
        build: |call| converted(call, |text| Some(normalize(text))),
    },
    Function { name: "number", arity: 2..=2, example: "amount, ','", build: number },
    Function { name: "regexp_extract", arity: 3..=3, example: "line, 'user=([a-z]+)', 1", build: regexp_extract },
    Function { name: "replace", arity: 3..=3, example: "iban, ' ', ''", build: replace },
    Function {
        name: "seconds_between",
        arity: 2..=2,
        example: "ordered_at, paid_at",
        build: |call| Ok(Measure::SecondsBetween(call.time()?, call.time()?).into()),
    },
    Function { name: "trim", arity: 1..=1, example: "name", build: |call| unary(call, Computed::Trim) },
    Function { name: "upper", arity: 1..=1, example: "country", build: |call| unary(call, Computed::Upper) },
];

/// The patterns of one condition. `IN` and `BETWEEN` repeat their left side, which should not compile them again.
#[derive(Default)]
pub(super) struct Patterns(HashMap<Box<str>, Arc<Regex>>);

impl Function {
    pub fn named(name: &str) -> Result<&'static Self> {
        let wanted = name.to_lowercase();
        FUNCTIONS.iter().find(|function| function.name == wanted).ok_or_else(|| {
            let is_near = |function: &&Self| {
                wanted.len() >= 3 && function.name.contains(&wanted)
                    || wanted.len() < 40 && strsim::osa_distance(&wanted, function.name) <= wanted.len() / 3
            };
            let help = match FUNCTIONS.iter().find(is_near) {
                Some(function) => format!("did you mean `{}`?", function.name),
                None => format!("the functions are {}", Vec::from_iter(FUNCTIONS.iter().map(|it| it.name)).join(", ")),
            };
            ConditionError::new(format!("there is no function `{name}`"), help)
        })
    }

    pub fn call(&'static self, arguments: Vec<Term>, patterns: &mut Patterns) -> Result<Term> {
        let count = arguments.len();
        let mut call = Call { function: self, arguments: arguments.into_iter(), place: 0, patterns };
        if self.arity.contains(&count) {
            return (self.build)(&mut call);
        }
        let wanted = match (*self.arity.start(), *self.arity.end()) {
            (1, 1) => "1 argument".to_owned(),
            (least, ANY) => format!("at least {least} arguments"),
            (least, most) if least == most => format!("{least} arguments"),
            (least, most) => format!("{least} or {most} arguments"),
        };
        Err(call.fault(format!("`{}` takes {wanted}, not {count}", self.name)))
    }
}

/// Hands out the arguments in order, each as the type that is asked for.
struct Call<'a> {
    function: &'static Function,
    arguments: std::vec::IntoIter<Term>,
    /// The number of the argument that was handed out last, counting from 1.
    place: usize,
    patterns: &'a mut Patterns,
}

impl Call<'_> {
    fn next(&mut self) -> Term {
        self.place += 1;
        self.arguments.next().unwrap_or(Term::Null)
    }

    fn rest<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.arguments.len()).map(|_| read(self)).collect()
    }

    fn text(&mut self) -> Result<Computed> {
        match self.next() {
            Term::Null => Ok(Computed::Written(Numeric::Constant(None))),
            Term::Text(text) => Ok(Computed::Plain(text)),
            Term::Computed(text) => Ok(text),
            Term::Number(number) => Ok(Computed::Written(number)),
            Term::Test(_) => Err(self.must_be("text or a number, not a truth value")),
        }
    }

    fn number(&mut self) -> Result<Numeric> {
        match self.next() {
            Term::Test(_) => Err(self.must_be("a number, not a truth value")),
            term => term.into_number().map_err(|_| self.must_be("a number, not text")),
        }
    }

    /// As 1 or 0.
    fn truth(&mut self) -> Result<Numeric> {
        let test = self.next().into_test().map_err(|_| self.must_be("true or false, as another one is"))?;
        Ok(Numeric::Truth(Box::new(test)))
    }

    fn time(&mut self) -> Result<Moment> {
        let (text, parser) = (self.text()?, TimeParser::default());
        if matches!(&text, Computed::Plain(Text::Constant(text)) if parser.parse(text).is_none()) {
            return Err(self.must_be("a field, or a time such as '2026-03-02T10:04:00Z'"));
        }
        Ok(Moment(text, parser))
    }

    fn constant(&mut self, what: &str) -> Result<Box<str>> {
        match self.next() {
            Term::Text(Text::Constant(text)) => Ok(text),
            _ => Err(self.must_be(&format!("{what} in single quotes"))),
        }
    }

    fn must_be(&self, what: &str) -> ConditionError {
        self.fault(format!("argument {} of `{}` must be {what}", self.place, self.function.name))
    }

    fn fault(&self, message: String) -> ConditionError {
        ConditionError::new(message, format!("write it like {}({})", self.function.name, self.function.example))
    }
}

/// Fields among the arguments are read as what stands beside them.
fn coalesce(call: &mut Call<'_>) -> Result<Term> {
    let arguments = call.arguments.as_slice();
    Ok(if arguments.iter().any(|term| matches!(term, Term::Test(_))) {
        let first = Numeric::Measure(Box::new(Measure::Coalesce(call.rest(Call::truth)?)));
        Term::Test(Test::Numbers(Comparison::Equal, first, Numeric::Constant(Some(1_i64.into()))))
    } else if arguments.iter().any(|term| matches!(term, Term::Number(_))) {
        Measure::Coalesce(call.rest(Call::number)?).into()
    } else {
        Term::Computed(Computed::Coalesce(call.rest(Call::text)?))
    })
}

fn hour_of_day(call: &mut Call<'_>) -> Result<Term> {
    let (time, mut zone) = (call.time()?, TimeZone::UTC);
    if call.arguments.len() > 0 {
        let name = call.constant("a time zone")?;
        zone = zone_named(&name).map_err(|near| {
            let help = near.map(|zone| format!("did you mean '{zone}'?"));
            let help = help.unwrap_or_else(|| "write an IANA name, such as 'Europe/Paris'".to_owned());
            ConditionError::new(format!("'{name}' is not a time zone"), help)
        })?;
    }
    Ok(Measure::HourOfDay(time, zone).into())
}

fn in_network(call: &mut Call<'_>) -> Result<Term> {
    let (text, mut constants, mut others) = (call.text()?, Vec::new(), Vec::new());
    if matches!(&text, Computed::Plain(Text::Constant(text)) if address::address(text).is_none()) {
        return Err(call.must_be("an address, and the networks follow it"));
    }
    for network in call.rest(Call::text)? {
        match network {
            Computed::Plain(Text::Constant(text)) => constants.push(address::network(&text).ok_or_else(|| {
                call.fault(format!("'{text}' is not a network, which is an address, a / and a number of bits"))
            })?),
            Computed::Written(_) => return Err(call.fault("a network goes in single quotes".to_owned())),
            other => others.push(other),
        }
    }
    Ok(Term::Test(Check::InNetwork(text, Networks::new(constants), others).into()))
}

fn number(call: &mut Call<'_>) -> Result<Term> {
    let text = call.text()?;
    let mark = match &*call.constant("the decimal mark")? {
        "." => DecimalMark::Point,
        "," => DecimalMark::Comma,
        _ => return Err(call.must_be("the decimal mark, '.' or ','")),
    };
    Ok(Measure::Parsed(text, Some(mark)).into())
}

fn unary(call: &mut Call<'_>, node: fn(Box<Computed>) -> Computed) -> Result<Term> {
    Ok(Term::Computed(node(call.text()?.into())))
}

fn converted(call: &mut Call<'_>, convert: fn(&str) -> Option<String>) -> Result<Term> {
    Ok(Term::Computed(Computed::Converted(call.text()?.into(), convert)))
}

fn paired(call: &mut Call<'_>, pairs: Pairs) -> Result<Term> {
    Ok(Term::Computed(Computed::Paired(call.text()?.into(), pairs, call.constant("a key")?)))
}

/// The text in Unicode's form NFKC, in which composed, decomposed and full-width spellings are one.
pub fn normalize(text: &str) -> String {
    icu_normalizer::ComposingNormalizerBorrowed::new_nfkc().normalize(text).into_owned()
}

fn replace(call: &mut Call<'_>) -> Result<Term> {
    let (text, old) = (call.text()?, call.constant("text")?);
    if old.is_empty() {
        return Err(call.must_be("text that is not empty"));
    }
    Ok(Term::Computed(Computed::Replace(text.into(), [old, call.constant("text")?].into())))
}

fn regexp_extract(call: &mut Call<'_>) -> Result<Term> {
    let (text, pattern) = (call.text()?, call.constant("a pattern")?);
    let regex = call.patterns.compile(pattern)?;
    let Term::Number(Numeric::Constant(Some(number))) = call.next() else {
        return Err(call.must_be("the number of a group"));
    };
    let Some(group) = (0..regex.captures_len()).find(|&group| Number::from(group as u64) == number) else {
        let help = match regex.captures_len() - 1 {
            0 => "put parentheses around the wanted part, or write 0 for the whole match".to_owned(),
            last => format!("groups count from 1 and its last is {last}; 0 is the whole match"),
        };
        return Err(ConditionError::new(format!("the pattern has no group {number}"), help));
    };
    Ok(Term::Computed(Computed::Extract(Box::new(text), regex, group)))
}

impl Patterns {
    fn compile(&mut self, pattern: Box<str>) -> Result<Arc<Regex>> {
        if let Some(regex) = self.0.get(&pattern) {
            return Ok(Arc::clone(regex));
        }
        if self.0.len() == MAX_PATTERNS {
            let message = format!("there are more than {MAX_PATTERNS} patterns");
            return Err(ConditionError::new(message, "join some with |"));
        }
        let regex = RegexBuilder::new(&pattern)
            .size_limit(MAX_COMPILED_PATTERN_BYTES)
            .build()
            .map_err(ConditionError::of_regex)?;
        Ok(Arc::clone(self.0.entry(pattern).or_insert(Arc::new(regex))))
    }
}
