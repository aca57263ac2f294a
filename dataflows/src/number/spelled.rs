//! Numbers as people and spreadsheets write them: grouped, padded, with a currency, or with the sign elsewhere.
//!
//! Text that can mean one number is that number. Where it can mean two, as `1,250` can, nothing is guessed.

use super::Number;

/// No amount is longer, and longer text is refused unread.
const MAX_BYTES: usize = 256;
/// The commonest codes of ISO 4217, and the abbreviations that stand in for a sign.
const CURRENCIES: &str = "AED ARS AUD BDT BGN BHD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP GHS HKD HUF IDR ILS INR \
    ISK JOD JPY KES KRW KWD KZT LKR MAD MXN MYR NGN NOK NZD OMR PEN PHP PKR PLN QAR RMB RON RSD RUB SAR SEK SGD THB TND \
    TRY TWD UAH USD VND ZAR Fr Ft Kč RM Rp Rs TL kr lei zł лв руб грн 円 元 원";
/// The zeros of the Arabic, Persian, Devanagari, Bengali, Thai and full-width digits.
const ZEROS: [char; 7] = ['0', '\u{660}', '\u{6f0}', '\u{966}', '\u{9e6}', '\u{e50}', '\u{ff10}'];

/// The character before a number's fraction. The other one groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DecimalMark {
    Point,
    Comma,
}

impl Number {
    /// Reads a field: what [`Number::parse`] does, and any other spelling that can mean only one number, such as
    /// `1,250.00`, `1.250,00 €`, ` 12 ` or `(30.00)`.
    #[inline]
    pub fn read(text: &str) -> Option<Self> {
        Self::parse(text).or_else(|| spelled(text, None))
    }

    /// The two numbers that `text` can mean, with a decimal point and with a decimal comma, if it is ambiguous.
    pub fn readings(text: &str) -> Option<[Self; 2]> {
        let both = [spelled(text, Some(DecimalMark::Point))?, spelled(text, Some(DecimalMark::Comma))?];
        Self::read(text).is_none().then_some(both)
    }

    /// As [`Number::read`], where the decimal mark may be known.
    pub(crate) fn read_with(text: &str, mark: Option<DecimalMark>) -> Option<Self> {
        Self::parse(text).filter(|_| mark != Some(DecimalMark::Comma)).or_else(|| spelled(text, mark))
    }
}

#[inline(never)]
fn spelled(text: &str, mark: Option<DecimalMark>) -> Option<Number> {
    let text = Some(unwrapped(text.trim_matches(is_padding))).filter(|text| text.len() <= MAX_BYTES)?;
    if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0X")).filter(|it| !it.starts_with('+')) {
        return Number::parse(&u128::from_str_radix(digits, 16).ok()?.to_string());
    }
    let first = text.find(|sign| digit(sign).is_some())?;
    let end = text.trim_end_matches(|sign| digit(sign).is_none()).len();
    // In `$.50` the point is the number's, and in `Rs.50` the currency's.
    let before_mark = text[..first].strip_suffix(['.', ',']).filter(|rest| !rest.ends_with(char::is_alphabetic));
    let start = before_mark.map_or(first, str::len);
    let mut around = Surroundings::default();
    around.take(&text[..start], false)?;
    around.take(&text[end..], true)?;
    if around.is_open {
        return None;
    }
    let body: String = text[start..end].chars().map(plain_sign).collect::<Option<_>>()?;
    let (body, exponent) = body.split_at(body.find('e').unwrap_or(body.len()));
    let mark = mark.or(text[end..].starts_with(",-").then_some(DecimalMark::Comma));
    let with = |mark| {
        let sign = if around.is_negative == Some(true) { "-" } else { "" };
        Number::parse(&[sign, &ungrouped(body, mark)?, exponent].concat())
    };
    match (mark, with(DecimalMark::Point), with(DecimalMark::Comma)) {
        (Some(DecimalMark::Point), number, _) | (Some(DecimalMark::Comma), _, number) => number,
        // Four parts may be an IPv4 address.
        (None, None, Some(_)) if around.currency.is_none() && body.parse::<std::net::Ipv4Addr>().is_ok() => None,
        (None, Some(point), Some(comma)) if point != comma => match around.currency {
            None => body.contains('.').then_some(point),
            Some(has_point) => (has_point && body.contains(',')).then_some(point),
        },
        (None, point, comma) => point.or(comma),
    }
}

/// Spreadsheets keep a cell as text with `="12"` or `'12`.
fn unwrapped(text: &str) -> &str {
    let formula = || text.strip_prefix("=\"")?.strip_suffix('"');
    formula().or(text.strip_prefix('\'')).unwrap_or(text)
}

/// White space, and the marks of writing direction that formatters put around a number.
fn is_padding(sign: char) -> bool {
    sign.is_whitespace()
        || matches!(sign, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202c}' | '\u{feff}')
}

fn digit(sign: char) -> Option<char> {
    ZEROS.iter().find_map(|zero| char::from_digit(u32::from(sign).checked_sub(u32::from(*zero))?, 10))
}

fn is_minus(sign: char) -> bool {
    matches!(sign, '-' | '\u{2212}' | '\u{2010}'..='\u{2013}' | '\u{ff0d}')
}

/// A character between the first and the last digit, in ASCII. Those that can only group become a space.
fn plain_sign(sign: char) -> Option<char> {
    Some(match sign {
        '.' | '\u{66b}' | '\u{ff0e}' => '.',
        ',' | '\u{ff0c}' => ',',
        ' ' | '\u{a0}' | '\u{2009}' | '\u{202f}' | '\'' | '’' | '_' | '\u{66c}' => ' ',
        'e' | 'E' => 'e',
        '+' => '+',
        _ if is_minus(sign) => '-',
        _ => digit(sign)?,
    })
}

/// `body` with a point and no groups, if it is well formed with this mark.
fn ungrouped(body: &str, mark: DecimalMark) -> Option<String> {
    let (mark, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = body.split_once(mark).unwrap_or((body, ""));
    let groups: Vec<_> = whole.split(if whole.contains(other) { other } else { ' ' }).collect();
    let is_well_grouped = match &groups[..] {
        // India groups by two above the thousands.
        [first, middle @ .., last] => {
            let is_by = |size| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size);
            !first.starts_with('0') && last.len() == 3 && (is_by(3) || other == ',' && is_by(2))
        }
        _ => true,
    };
    let is_digits = groups.iter().chain([&fraction]).all(|part| part.bytes().all(|byte| byte.is_ascii_digit()));
    (is_well_grouped && is_digits).then(|| [&groups.concat(), ".", fraction].concat())
}

/// What stands before and after the digits: at most one sign or pair of brackets, and a currency.
#[derive(Default)]
struct Surroundings {
    is_negative: Option<bool>,
    is_open: bool,
    /// If there is one: whether it is written as only those who use a decimal point write it.
    currency: Option<bool>,
}

impl Surroundings {
    fn take(&mut self, text: &str, is_after: bool) -> Option<()> {
        let mut rest = text.trim_start_matches(is_padding);
        // `40,-` is a round amount. `40.-` may be that, or a negative one.
        rest = rest.strip_prefix(",-").filter(|_| is_after).unwrap_or(rest);
        while let Some(sign) = rest.chars().next() {
            let mut length = sign.len_utf8();
            match sign {
                _ if is_padding(sign) => {}
                '(' if !is_after => (self.is_open, _) = (true, self.sign(true)?),
                ')' if is_after && self.is_open => self.is_open = false,
                '+' if !is_after => self.sign(false)?,
                _ if is_minus(sign) => self.sign(true)?,
                _ => length = self.currency(rest, is_after)?,
            }
            rest = &rest[length..];
        }
        Some(())
    }

    fn sign(&mut self, is_negative: bool) -> Option<()> {
        self.is_negative.replace(is_negative).is_none().then_some(())
    }

    /// Takes the currency that `text` starts with, and gives its length. A code may repeat a sign, as in `$40 USD`.
    fn currency(&mut self, text: &str, is_after: bool) -> Option<usize> {
        let (word, rest) = text.split_at(text.find(|sign: char| !sign.is_alphabetic()).unwrap_or(text.len()));
        let is_sign =
            |sign: &char| matches!(sign, '$' | '£' | '¤' | '¥' | '฿' | '\u{20a0}'..='\u{20c0}' | '＄' | '￡' | '￥');
        let length = match rest.chars().next().filter(is_sign) {
            // Before the digits a country may lead the sign, as in `HK$`. After them `k€` would be a thousand.
            Some(sign)
                if word.is_empty()
                    || !is_after && word.len() <= 3 && word.bytes().all(|it| it.is_ascii_uppercase()) =>
            {
                word.len() + sign.len_utf8()
            }
            _ if word.len() > 1 && CURRENCIES.split(' ').any(|it| it == word) => {
                word.len() + usize::from(rest.starts_with('.'))
            }
            _ => return None,
        };
        let has_point = match &text[..length] {
            "$" | "US$" | "£" | "¥" | "￥" | "₹" | "₩" => !is_after,
            word => ["USD", "GBP", "JPY", "INR", "円", "元", "원"].contains(&word),
        };
        self.currency = Some(has_point || self.currency == Some(true));
        Some(length)
    }
}
