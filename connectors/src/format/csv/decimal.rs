//! Decimal commas, in tables whose separator is not the comma.

use super::cells::Quotes;
use super::dialect::{Dialect, Style};

/// What a comma between digits means in one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Commas {
    /// Nothing: cells stay as written.
    Text,
    /// A decimal mark. So a point before three digits marks thousands.
    Decimal,
    /// A decimal mark, except where it could group thousands.
    Unsure,
}

/// The ways of writing a number that the user gets a note about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NumberStyle {
    AmbiguousComma,
    DecimalComma,
    ThousandsPoint,
}

impl NumberStyle {
    pub fn rewrites(self) -> bool {
        self != Self::AmbiguousComma
    }
}

impl Commas {
    #[inline]
    pub fn style_of(self, cell: &str) -> Option<NumberStyle> {
        match self {
            Self::Text => None,
            Self::Decimal if is_grouped(amount(cell)) && !cell.contains(',') => Some(NumberStyle::ThousandsPoint),
            _ => Some(match (self, CommaNumber::of(cell)?) {
                (Self::Unsure, CommaNumber::Ambiguous) => NumberStyle::AmbiguousComma,
                _ => NumberStyle::DecimalComma,
            }),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum CommaNumber {
    /// Such as `12,5`, `0,125` or `1.234,567`.
    Certain,
    /// Such as `1,234`.
    Ambiguous,
}

impl CommaNumber {
    fn of(cell: &str) -> Option<Self> {
        let (whole, fraction) = cell.strip_prefix(['-', '+']).unwrap_or(cell).split_once(',')?;
        let (fraction, exponent) = fraction.split_once(['e', 'E']).unwrap_or((fraction, "0"));
        let mut groups = whole.split('.');
        let first =
            groups.next().filter(|first| is_digits(first) && (first.len() <= 3 || first.len() == whole.len()))?;
        let is_number = groups.all(|group| group.len() == 3 && is_digits(group))
            && is_digits(fraction)
            && is_digits(exponent.strip_prefix(['-', '+']).unwrap_or(exponent));
        let may_group =
            whole.len() <= 3 && !first.starts_with('0') && fraction.len() == 3 && !cell.contains(['e', 'E']);
        is_number.then_some(if may_group { Self::Ambiguous } else { Self::Certain })
    }
}

/// The digits of a cell such as `12,00-`, `99,50 €` or `1.250,-`; else the cell.
fn amount(cell: &str) -> &str {
    let digits = cell.trim_matches(|it: char| !it.is_alphanumeric());
    let is_code = |word: &str| word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    match digits.split_once(' ') {
        Some((code, digits) | (digits, code)) if is_code(code) => digits,
        _ => digits,
    }
}

/// Whether it can only be a number by the rules of decimal commas, though it is no [`CommaNumber`].
fn shows_decimal_commas(cell: &str) -> bool {
    let digits = amount(cell);
    let has_two_points =
        digits.rsplit_once('.').is_some_and(|(first, last)| is_grouped(first) && last.len() == 3 && is_digits(last));
    has_two_points
        || cell.ends_with(",-") && (is_digits(digits) || is_grouped(digits))
        || CommaNumber::of(digits) == Some(CommaNumber::Certain)
}

/// Whether it has one point that could group thousands, as in `1.250`.
fn is_grouped(cell: &str) -> bool {
    cell.strip_prefix(['-', '+']).unwrap_or(cell).split_once('.').is_some_and(|(first, last)| {
        first.len() <= 3 && !first.starts_with('0') && last.len() == 3 && is_digits(first) && is_digits(last)
    })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Appends a [`CommaNumber`] with a decimal point and no grouping.
pub(super) fn write_with_point(cell: &str, out: &mut String) {
    out.extend(cell.chars().filter(|&c| c != '.').map(|c| if c == ',' { '.' } else { c }));
}

/// Decides what commas mean in each column, from the table's first rows. A column stays as written if it has a comma
/// outside a number, or a number with a decimal point.
pub(super) fn infer_commas(dialect: Dialect, rows: &[u8]) -> Vec<Commas> {
    let columns = dialect.columns;
    // In a log, commas separate the items of a list.
    if dialect.separator == b',' || dialect.style != Style::Table {
        return vec![Commas::Text; columns];
    }
    let [mut is_text, mut is_certain] = std::array::from_fn(|_| vec![false; columns]);
    // The last line may be cut short.
    for row in rows.rsplit(|byte| matches!(byte, b'\n' | b'\r')).skip(1).map(String::from_utf8_lossy) {
        for (column, cell) in dialect.cells(row.as_bytes(), Quotes::Doubled).flatten().take(columns).enumerate() {
            let Some(cell) = cell.plain(&row).map(|range| &row[range]) else { continue };
            match CommaNumber::of(cell) {
                Some(number) => is_certain[column] |= number == CommaNumber::Certain,
                None if shows_decimal_commas(cell) => is_certain[column] = true,
                None if is_grouped(cell) => {}
                None => is_text[column] |= cell.contains(',') || (cell.contains('.') && cell.parse::<f64>().is_ok()),
            }
        }
    }
    let table_is_certain = is_certain.iter().zip(&is_text).any(|(&certain, &text)| certain && !text);
    let numeric = if table_is_certain { Commas::Decimal } else { Commas::Unsure };
    is_text.into_iter().map(|is_text| if is_text { Commas::Text } else { numeric }).collect()
}
