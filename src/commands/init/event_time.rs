//! Finds a sample's event time, its format and its arrival, and measures how far out of order it is.

use std::path::Path;

use corrflow_connectors::{Parsed, TimeParser};
use corrflow_dataflows::{Duration, Time};
use jiff::tz::TimeZone;

use super::sample::{Column, Sample};
use super::year;
use crate::base::error::Error;
use crate::record::round_up;

const TIME_WORDS: &str = "time timestamp ts t at date datetime when occurred happened epoch";
const ARRIVAL_WORDS: &str =
    "arrival arrived received recv ingested ingest ingestion reported seen loaded inserted processed";
const OTHER_TIME_WORDS: &str = "birth born dob expires expiry due end ended until updated modified";
/// A number that is not named as a time must be one of the years 1995 to 2100.
const LIKELY: std::ops::Range<Time> = 788_918_400_000_000..4_102_444_800_000_000;
/// How many values of a column a guess is first tried on.
const TRIED: usize = 200;

pub(super) struct EventTime {
    /// Columns, which are joined with a space.
    pub time: Vec<usize>,
    pub format: String,
    /// One for each record.
    pub times: Vec<Option<Time>>,
    pub arrival: Option<usize>,
    /// All the columns that hold times.
    pub columns: Vec<usize>,
    pub has_zone: bool,
    /// The year of the first record, if times are written without one.
    pub year: Option<i16>,
    /// How far each record is behind the newest before it, in order of size.
    lags: Vec<Time>,
}

pub(super) enum TimeProblem {
    NoTime,
    /// A value, and two formats that read it differently.
    Ambiguous(String, [String; 2]),
}

pub(super) fn ambiguous(file: &Path, example: &str, [one, other]: &[String; 2]) -> Error {
    Error::Usage(format!(
        "in {file:?}, times such as {example:?} can be read in two ways; add --time-format '{one}' or --time-format \
         '{other}'"
    ))
}

fn texts(sample: &Sample, columns: &[usize]) -> impl Iterator<Item = Option<String>> {
    (0..sample.records).map(move |row| {
        let parts = columns.iter().map(|column| sample.columns[*column].cells[row].as_deref());
        Some(parts.collect::<Option<Vec<_>>>()?.join(" "))
    })
}

fn parse(texts: impl Iterator<Item = Option<String>>, format: &str) -> Vec<Option<Time>> {
    parse_in_zone(texts, format, TimeZone::UTC, jiff::Timestamp::now().as_microsecond()).0
}

/// See [`year::place`].
fn parse_in_zone(
    texts: impl Iterator<Item = Option<String>>,
    format: &str,
    zone: TimeZone,
    written: Time,
) -> (Vec<Option<Time>>, Option<i16>) {
    let Ok(parser) = TimeParser::new(format, zone) else { return (texts.map(|_| None).collect(), None) };
    year::place(&texts.map(|text| parser.read(&text?)).collect::<Vec<_>>(), &parser, written)
}

fn patterns() -> impl Iterator<Item = String> {
    let dates =
        ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%y", "%Y%m%d"];
    let times = ["", " %H:%M", " %H:%M:%S%.f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S%.f %z"];
    let others = ["%Y%m%d%H%M%S", "%y%m%d %H%M%S"].map(str::to_owned);
    dates.into_iter().flat_map(move |date| times.map(|time| format!("{date}{time}"))).chain(others)
}

/// The formats that read the most of these columns, if that is most of them.
fn formats(sample: &Sample, columns: &[usize], given: Option<&str>, is_named: bool) -> Vec<String> {
    let first: Vec<_> = texts(sample, columns).flatten().take(TRIED).collect();
    let is_numeric = first.iter().filter(|text| text.parse::<f64>().is_ok()).count() * 2 > first.len();
    let reads = |format: &String, is_lenient: bool| {
        let times = parse(first.iter().cloned().map(Some), format);
        times.iter().flatten().filter(|time| !is_numeric || is_lenient || LIKELY.contains(time)).count() * 2
            >= first.len().max(1)
    };
    let auto = given.unwrap_or("auto").to_owned();
    if reads(&auto, given.is_some() && is_named) {
        return vec![auto];
    }
    let is_days = |text: &String| matches!(TimeParser::default().read(text), Some(Parsed::MaybeDays(_)));
    if given.is_none() && is_named && first.first().is_some_and(is_days) {
        return vec![if first.iter().all(is_days) { "excel" } else { "unix_s" }.to_owned()];
    }
    let fitting = patterns().filter(|format| given.is_none() && (is_named || !is_numeric) && reads(format, false));
    let read = |format: &String| parse(texts(sample, columns), format);
    // `%Y` takes two digits too, and makes the year 26 of them, which is no usable time.
    let mut counted: Vec<_> = fitting.map(|format| (read(&format).iter().flatten().count(), format)).collect();
    let most = counted.iter().map(|(count, _)| *count).max();
    counted.retain(|(count, _)| Some(*count) == most);
    counted.dedup_by_key(|(_, format)| read(format));
    match counted.is_empty() && is_named && reads(&auto, true) {
        true => vec![auto],
        false => counted.into_iter().map(|(_, format)| format).collect(),
    }
}

fn is_time_of_day(column: &Column) -> bool {
    let is_one = |text: &str| text.split_once(':').is_some_and(|(hour, _)| hour.parse::<u8>().is_ok());
    column.values().next().is_some() && column.values().take(TRIED).all(is_one)
}

impl EventTime {
    pub fn find(sample: &Sample, given: Option<Vec<usize>>, format: Option<&str>) -> Result<Self, TimeProblem> {
        let mut found = Vec::new();
        for (index, column) in sample.columns.iter().enumerate().filter(|(_, column)| !is_time_of_day(column)) {
            let is_named = column.is_named(TIME_WORDS) || column.is_named(ARRIVAL_WORDS);
            let is_date = column.values().take(TRIED).all(|text| !text.contains(':'));
            let of_day =
                (index + 1..sample.columns.len()).chain(0..index).find(|at| is_time_of_day(&sample.columns[*at]));
            let choices = of_day.filter(|_| is_date).map(|of_day| vec![index, of_day]).into_iter().chain([vec![index]]);
            let read = choices.map(|columns| (formats(sample, &columns, format, is_named), columns));
            found.extend(read.filter(|(formats, _)| !formats.is_empty() && !column.is_named("id phone")).take(1));
        }
        let rank = |(_, columns): &&(Vec<String>, Vec<usize>)| {
            let column = &sample.columns[columns[0]];
            let is_full = column.values().count() * 2 > sample.records;
            let is_other = column.is_named(ARRIVAL_WORDS) || column.is_named(OTHER_TIME_WORDS);
            let has_time_of_day =
                columns.len() > 1 || column.is_numeric() || column.values().any(|it| it.contains(':'));
            let is_number = column.is_numeric() && !column.is_named(TIME_WORDS);
            (!is_full, is_number, is_other, !has_time_of_day, !column.is_named(TIME_WORDS), columns[0])
        };
        let (formats, time) = match given {
            Some(columns) => (formats(sample, &columns, format, true), columns),
            None => found.iter().min_by_key(rank).ok_or(TimeProblem::NoTime)?.clone(),
        };
        let format = match &formats[..] {
            [] => return Err(TimeProblem::NoTime),
            [format] => format.clone(),
            [one, other, ..] => {
                let example = texts(sample, &time).flatten().next().unwrap_or_default();
                return Err(TimeProblem::Ambiguous(example, [one.clone(), other.clone()]));
            }
        };
        let written = year::last_written(&sample.file);
        let (times, year) = parse_in_zone(texts(sample, &time), &format, TimeZone::UTC, written);
        let read = |column: usize| parse(texts(sample, &[column]), &format);
        let mut others = found.iter().map(|(_, columns)| columns[0]).filter(|column| !time.contains(column));
        let arrival = others.find(|at| is_arrival(&sample.columns[*at], &read(*at), &times));
        let first = |zone| parse_in_zone(texts(sample, &time).take(TRIED), &format, zone, written).0;
        let has_zone = first(TimeZone::UTC) == first(TimeZone::fixed(jiff::tz::offset(1)));
        let columns = found.into_iter().flat_map(|(_, columns)| columns).chain(time.clone()).collect();
        let lags = lags(&times, arrival.map(read).as_deref());
        Ok(Self { time, format, times, arrival, columns, has_zone, year, lags })
    }

    /// Takes in another partition of the same source.
    pub fn join(&mut self, other: Self) {
        self.times.extend(other.times);
        self.lags.extend(other.lags);
        self.lags.sort_unstable();
    }

    pub fn out_of_order(&self) -> usize {
        self.lags.iter().filter(|lag| **lag > 0).count()
    }

    pub fn worst_lag(&self) -> Duration {
        Duration::from_micros(round_up(self.lags.last().copied().unwrap_or(0)))
    }

    /// The `max_skew` that covers 99 records in 100; `None` for a file in no order of time.
    pub fn max_skew(&self) -> Option<Duration> {
        let times = || self.times.iter().flatten();
        let span = times().max()? - times().min()?;
        let is_unsorted = self.arrival.is_none() && self.lags[self.lags.len() * 3 / 4] > span / 4;
        let usual = self.lags[(self.lags.len() * 99).div_ceil(100) - 1];
        (!is_unsorted).then(|| Duration::from_micros(round_up(usual)))
    }
}

/// Whether a column holds arrival times: it is nearly in order, and seldom long before the event's time. Unless its
/// name says so, it must also be in better order than the events' times.
fn is_arrival(column: &Column, arrivals: &[Option<Time>], times: &[Option<Time>]) -> bool {
    const HOUR: Time = 3_600_000_000;
    let disorder = |times: &[Option<Time>]| lags(times, None).iter().filter(|lag| **lag > 0).count();
    let pairs = || arrivals.iter().zip(times).filter_map(|(arrival, time)| arrival.zip(*time));
    let (count, early) = (pairs().count(), pairs().filter(|(arrival, time)| time - arrival > HOUR).count());
    let is_in_order = match column.is_named(ARRIVAL_WORDS) {
        true => disorder(arrivals) * 4 <= count,
        false => disorder(arrivals) == 0 && disorder(times) > 0 && !column.is_named(OTHER_TIME_WORDS),
    };
    count * 2 > times.len() && early * 4 <= count && is_in_order
}

/// How far each record is behind the newest before it, sorted. As for the watermark, no time counts as later than
/// its arrival.
fn lags(times: &[Option<Time>], arrivals: Option<&[Option<Time>]>) -> Vec<Time> {
    let (mut newest, mut arrival, mut lags) = (None::<Time>, None, Vec::new());
    for (row, time) in times.iter().enumerate() {
        arrival = arrival.max(arrivals.and_then(|arrivals| arrivals[row]));
        let Some(time) = *time else { continue };
        lags.push(newest.map_or(0, |newest| (newest - time).max(0)));
        newest = newest.max(Some(arrival.map_or(time, |arrival: Time| arrival.min(time))));
    }
    lags.sort_unstable();
    lags
}
