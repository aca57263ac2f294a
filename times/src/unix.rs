//! Times written as a count since the Unix epoch. The arithmetic is decimal and exact: a float would move times.

use std::ops::Range;

use super::decimal::Decimal;
use super::iso;

/// From the start of the year 1000 to the end of 9000.
const MICROS: Range<i64> = -30_610_224_000_000_000..221_876_928_000_000_000;

/// The years 2000 to 2099.
const THIS_CENTURY: Range<i64> = 946_684_800_000_000..4_102_444_800_000_000;

const FORMATS: [(&str, Unit); 4] =
    [("unix_s", Unit::Seconds), ("unix_ms", Unit::Millis), ("unix_us", Unit::Micros), ("unix_ns", Unit::Nanos)];

const POWERS_OF_TEN: [u64; 8] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000];

/// Each unit's value is the power of ten that turns it into microseconds.
#[derive(Clone, Copy, Debug)]
pub(super) enum Unit {
    Seconds = 6,
    Millis = 3,
    Micros = 0,
    Nanos = -3,
}

impl Unit {
    /// The unit of a number with this many digits before its point.
    fn by_size(digits: i64) -> Self {
        match digits {
            ..=11 => Self::Seconds,
            12..=14 => Self::Millis,
            15..=17 => Self::Micros,
            _ => Self::Nanos,
        }
    }
}

/// Reads only unsigned integers too short to overflow, as nearly all are. Without a `unit`, the size tells it.
#[inline(always)]
pub(super) fn parse_common(text: &str, unit: Option<Unit>) -> Option<i64> {
    let digits = text.as_bytes();
    let may_be_date = || unit.is_none() && matches!(digits.len(), 8 | 12 | 14 | 17) && iso::starts_with_year(digits);
    if digits.len() > 19 || text.starts_with('0') || may_be_date() {
        return None;
    }
    let ((words, rest), last) = (digits.as_chunks(), *digits.last_chunk()?);
    let count = match *words {
        [first] => eight_digits(first)?,
        [first, second] => eight_digits(first)? * 100_000_000 + eight_digits(second)?,
        _ => return None,
    };
    // The last eight digits, with zeros for those that have been read.
    let read = u64::MAX >> (8 * rest.len());
    let rest_padded = u64::from_le_bytes(last) & !read | u64::from_le_bytes([b'0'; 8]) & read;
    let count = count * POWERS_OF_TEN[rest.len()] + eight_digits(rest_padded.to_le_bytes())?;
    let micros = match unit.unwrap_or(Unit::by_size(text.len() as i64)) {
        Unit::Seconds => count.checked_mul(1_000_000)?,
        Unit::Millis => count.checked_mul(1000)?,
        Unit::Micros => count,
        Unit::Nanos => count / 1000,
    };
    i64::try_from(micros).ok().filter(|micros| MICROS.contains(micros))
}

/// The number that eight digits spell, if they are digits. All are checked and summed in one register.
#[inline(always)]
fn eight_digits(digits: [u8; 8]) -> Option<u64> {
    let repeated = |byte| u64::from_le_bytes([byte; 8]);
    let ones = u64::from_le_bytes(digits) ^ repeated(b'0');
    ((ones.wrapping_add(repeated(0x80 - 10)) | ones) & repeated(0x80) == 0).then(|| {
        let pairs = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        (fours & 0xffff) * 10_000 + (fours >> 32)
    })
}

/// Reads any decimal number. Without a `unit`, the size tells it.
pub(super) fn parse(text: &str, unit: Option<Unit>) -> Option<i64> {
    to_micros(text, unit).filter(|micros| MICROS.contains(micros))
}

/// .NET's `/Date(1772445601000+0100)/`. The count is in UTC, whatever offset follows it.
pub(super) fn parse_dotnet(text: &str) -> Option<i64> {
    let inner = text.trim_start_matches('\\').strip_prefix("/Date(")?.strip_suffix('/')?;
    let inner = inner.trim_end_matches('\\').strip_suffix(')')?;
    let count = inner.rfind(['+', '-']).filter(|at| *at > 0).map_or(inner, |at| &inner[..at]);
    parse(count, Some(Unit::Millis))
}

/// The format in which a number is a time of this century.
pub(super) fn fitting_unit(text: &str) -> Option<&'static str> {
    let fits = |unit| to_micros(text, Some(unit)).is_some_and(|micros| THIS_CENTURY.contains(&micros));
    FORMATS.iter().find(|(_, unit)| fits(*unit)).map(|(format, _)| *format)
}

/// [`fitting_unit`] for the number that gave `micros` in `unit`, if that time is too early to be meant.
pub(super) fn coarser_unit(micros: i64, unit: Unit) -> Option<&'static str> {
    fitting_unit(&format!("{micros}e{}", -(unit as i8))).filter(|_| micros < THIS_CENTURY.start / 100)
}

/// The number in microseconds, rounded down, whatever year that is.
pub(super) fn to_micros(text: &str, unit: Option<Unit>) -> Option<i64> {
    let number = Decimal::parse(text)?;
    let (size, mut digits, mut micros) = (number.magnitude()?, number.digits().map(i64::from).peekable(), 0i64);
    if digits.peek().is_none() {
        return Some(0);
    }
    // The first digit is not zero, so overflow ends this within 20 rounds.
    for _ in 0..size + unit.unwrap_or(Unit::by_size(size)) as i64 {
        micros = micros.checked_mul(10)?.checked_add(digits.next().unwrap_or(0))?;
    }
    Some(if number.is_negative { -micros - i64::from(digits.any(|digit| digit != 0)) } else { micros })
}
