//! What orders the events of one source and one time: the value of its `tie_break` field, in eleven bytes.
//!
//! That many fit the padding of a [`Position`](crate::Position). The bytes sort as the values do, and are part of the
//! stored format.
//!
//! | First byte | The rest |
//! |---|---|
//! | 0 | Zeros: null, or no `tie_break` |
//! | 1 to 126 | A negative number: as its magnitude, with every bit inverted |
//! | 128 | Zeros: the number 0 |
//! | 129 to 254 | A positive number, whose first byte is its power of ten: its first 24 digits, big-endian |
//! | 255 | Text: up to ten bytes; or two bytes, then the number that it ends in |

use corrflow_times::{Decimal, TimeParser};
use serde::{Deserialize, Serialize};

const DIGITS: usize = 24;
const ZERO: u8 = 128;
const TEXT: u8 = 255;
/// The first byte of the numbers from 0.1 up to 1.
const BIAS: i64 = 190;

/// An event's rank among those of its source and time. The default comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[repr(C, packed)]
pub struct Tie(u64, u16, u8);

impl Tie {
    /// The rank of an event with no `tie_break` value.
    pub const NONE: Self = Self(0, 0, 0);
    pub(crate) const BYTES: usize = 11;

    /// Ranks a number, a time, a name that ends in a number or a short text. Other text does not fit, and gives `None`.
    #[doc(hidden)]
    pub fn of(text: &str, times: &TimeParser) -> Option<Self> {
        let text = text.trim();
        Self::of_number(text).or_else(|| Self::of_time(text, times)).or_else(|| Self::of_text(text))
    }

    fn of_number(text: &str) -> Option<Self> {
        let number = Decimal::parse(text)?;
        let (mut bytes, magnitude) = ([0; Self::BYTES], number.magnitude()?);
        bytes[0] = ZERO;
        if number.digits().next().is_some() {
            let first = number.digits().chain(std::iter::repeat(0)).take(DIGITS);
            let first = first.fold(0, |sum, digit| sum * 10 + u128::from(digit));
            let power = u8::try_from(BIAS + magnitude).ok();
            bytes[0] = power.filter(|power| (ZERO + 1..TEXT).contains(power))?;
            bytes[1..].copy_from_slice(&first.to_be_bytes()[6..]);
            if number.is_negative {
                bytes = bytes.map(|byte| !byte);
            }
        }
        Some(Self::from_bytes(bytes))
    }

    /// A time serves as `tie_break` for the digits that event time lacks, so those beyond microseconds count too.
    fn of_time(text: &str, times: &TimeParser) -> Option<Self> {
        let micros = times.parse(text).or_else(|| TimeParser::default().parse(text))?;
        let fraction = text.rsplit_once(['.', ',']).map_or("", |(_, fraction)| fraction);
        let finer: String = fraction.chars().take_while(char::is_ascii_digit).skip(6).collect();
        Self::of_number(&format!("{micros}.{}", if micros < 0 { "" } else { &finer }))
    }

    fn of_text(text: &str) -> Option<Self> {
        let (name, digits) = text.split_at(text.find(|it: char| it.is_ascii_digit()).unwrap_or(text.len()));
        let mut bytes = [0; Self::BYTES];
        bytes[0] = TEXT;
        match digits.parse::<u64>() {
            Ok(number) => {
                bytes[1..3].iter_mut().zip(name.bytes()).for_each(|(byte, letter)| *byte = letter);
                bytes[3..].copy_from_slice(&number.to_be_bytes());
            }
            Err(_) => bytes.get_mut(1..=text.len())?.copy_from_slice(text.as_bytes()),
        }
        Some(Self::from_bytes(bytes))
    }

    #[inline]
    pub(crate) fn from_bytes([high @ .., a, b, low]: [u8; Self::BYTES]) -> Self {
        Self(u64::from_be_bytes(high), u16::from_be_bytes([a, b]), low)
    }

    pub(crate) fn to_bytes(self) -> [u8; Self::BYTES] {
        let ([a, b, c, d, e, f, g, h], [i, j]) = (self.0.to_be_bytes(), self.1.to_be_bytes());
        [a, b, c, d, e, f, g, h, i, j, self.2]
    }

    /// Every other rank has a first byte that is not zero.
    #[inline]
    pub(crate) fn is_none(self) -> bool {
        self.0 == 0
    }

    /// Its first 64 bits, which sort as it does.
    pub(crate) fn leading_bits(self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tie(text: &str) -> Option<Tie> {
        Tie::of(text, &TimeParser::default())
    }

    #[test]
    fn ranks_sort_as_values_do() {
        for ascending in [
            &["-1e40", "-10", "-9.5", "-.001", "0", "1e-9", "9", "10", "18446744073709551615", "18446744073709551616"]
                [..],
            &["1772445600.1234567", "1772445600.12345671", "1772445601"],
            &["2026-03-02T10:00:00Z", "2026-03-02T10:00:00.1234567Z", "2026-03-02T11:00:00.12345671+01:00"],
            &["event-9", "event-10", "event-00000000011"],
            &["A", "B", "login", "logout"],
        ] {
            let ranks: Vec<_> = ascending.iter().map(|text| tie(text).unwrap()).collect();
            assert!(ranks.is_sorted_by(|a, b| a < b) && ranks[0] > Tie::NONE, "{ascending:?}");
            assert!(ranks.iter().all(|rank| Tie::from_bytes(rank.to_bytes()) == *rank));
        }
        assert_eq!([tie("17.0"), tie(" 017"), tie("1.7e1")], [tie("17"); 3]);
        assert_eq!(tie("01ARZ3NDEKTSV4RRFFQ69G5FAV"), None);
    }

    #[test]
    fn decimals_rank_as_their_scaled_integers_do() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let pair = [(); 2].map(|()| random.i64(..) >> random.u32(..64));
            let [a, b] = pair.map(|number| tie(&format!("{number}e-7")).unwrap());
            assert_eq!(a.cmp(&b), pair[0].cmp(&pair[1]), "{pair:?}");
        }
    }
}
