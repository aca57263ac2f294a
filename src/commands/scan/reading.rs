//! Works out how each file is to be read: its mapping, its format and its time.
//!
//! The start of the file is read as each mapping would read it, and the one that recognises the most records is taken.
//! What a mapping does not settle is guessed as `corrflow init` guesses it.

use std::path::Path;

use corrflow_connectors::{FileError, FileReader, Format, Layout, Parsed, Row, TimeParser};
use jiff::tz::TimeZone;

use super::files::{Input, Inputs, LeftOut};
use super::pipeline::{Group, Reading};
use super::{Given, advice};
use crate::base::error::{Error, Result};
use crate::base::suggest;
use crate::commands::init::{self, Guess};
use crate::config::LogKind;

const SAMPLE_RECORDS: usize = 200;
const SAMPLE_CHUNK_BYTES: usize = 1 << 16;
/// A scan has no flag for this limit, and an event must not escape the rules by being long.
const MAX_RECORD_BYTES: usize = 64 << 20;
/// In a folder, these stand beside logs, and could pass for them.
const NOT_LOGS: [&str; 4] = ["md", "toml", "yaml", "yml"];
/// The mapping for files that no other recognises.
const GENERIC: &str = "generic";
/// The mapping for an EVTX file of which too little can be read to recognise it.
const WINDOWS: &str = "windows";

/// Why a file is not scanned.
enum Refusal {
    Empty,
    NoLog,
    Unreadable(FileError),
}

/// What has been found out about one file.
struct Found {
    reading: Reading,
    /// Whether it has records of another kind too.
    is_mixed: bool,
    /// The message, if its times can be read in two ways.
    ambiguity: Option<String>,
}

/// The files that are read in the same way, in the order of their first. The others are noted in `inputs`.
pub(super) fn group(inputs: &mut Inputs, kinds: &[LogKind], given: &Given) -> Result<Vec<Group>> {
    let names: Vec<_> = kinds.iter().map(|kind| &kind.name).collect();
    if let Some(name) = given.logsource.as_ref().filter(|name| !names.contains(name)) {
        let help = suggest::choose(name, "mappings", &names);
        return Err(Error::Usage(format!("--logsource: there is no mapping {name:?}; {help}")));
    }
    let mut groups = Vec::<Group>::new();
    for input in inputs.files.clone() {
        let (message, is_failure) = match (Reader { input: &input, kinds, given }).read() {
            Ok(Found { reading, is_mixed, ambiguity }) => {
                let ambiguity = ambiguity.map(|message| inputs.renamed(&message));
                inputs.ambiguous.extend(ambiguity);
                let index = groups.iter().position(|group| group.reading == reading).unwrap_or(groups.len());
                if index == groups.len() {
                    groups.push(Group::new(reading, &groups));
                }
                groups[index].mixed.extend(is_mixed.then(|| input.name.clone()));
                groups[index].files.push(input);
                continue;
            }
            Err(Refusal::Empty) => {
                inputs.empty += 1;
                continue;
            }
            Err(Refusal::NoLog) => (format!("{:?} does not look like a log; name it if it is one", input.name), false),
            Err(Refusal::Unreadable(error)) => {
                let is_log = matches!(error, FileError::Io { .. }) || Format::of_path(&input.path) == Format::EVTX;
                let message = advice::for_scan(&error.to_string());
                (inputs.renamed(&message), input.is_named || is_log)
            }
        };
        inputs.left_out.push(LeftOut { message, is_failure });
    }
    let is_time_found = !inputs.ambiguous.is_empty() || groups.iter().any(|group| group.reading.time == given.time);
    if !given.time.is_empty() && !groups.is_empty() && !is_time_found {
        let fields = given.time.join(",");
        return Err(Error::Usage(format!("--time: no file has times in {fields:?}; check the name, or --time-format")));
    }
    Ok(groups)
}

/// The first records of a file, as one mapping reads them.
struct Sample<'a> {
    kind: &'a LogKind,
    layout: Layout,
    records: usize,
    malformed: usize,
    recognized: usize,
    /// The texts of the time that the user has named, and those of the mapping's.
    times: [Vec<String>; 2],
}

impl Sample<'_> {
    /// A log may be mostly stack traces, but few lines that happen to fit do not make a log of other text.
    fn is_recognized(&self) -> bool {
        let all = self.records + if self.layout.is_log() { self.malformed } else { 0 };
        self.recognized > 0 && self.recognized * 4 >= all
    }
}

struct Reader<'a> {
    input: &'a Input,
    kinds: &'a [LogKind],
    given: &'a Given,
}

impl<'a> Reader<'a> {
    fn read(&self) -> Result<Found, Refusal> {
        if !self.input.is_named && has_extension(&self.input.path, &NOT_LOGS) {
            return Err(Refusal::NoLog);
        }
        let content = FileReader::format_of(&self.input.path, &self.base(None)).map_err(Refusal::Unreadable)?;
        let (sample, is_mixed) = match &self.given.logsource {
            Some(name) => (self.sample_as(name, content)?, false),
            None => self.recognize(content)?,
        };
        let is_read_as_lines = sample.kind.layout.format.is_none() && sample.layout.is_log();
        let headers = usize::from(is_read_as_lines && Format::of_path(&self.input.path) == Format::CSV);
        if sample.records + sample.malformed <= headers {
            return Err(Refusal::Empty);
        }
        let Given { time_zone, encoding, .. } = self.given;
        let mut reading = Reading {
            logsource: sample.kind.name.clone(),
            is_assumed: sample.kind.name == GENERIC && self.given.logsource.is_none(),
            records: sample.layout.records.clone().filter(|_| sample.kind.layout.records.is_none()),
            time_zone: time_zone.clone(),
            encoding: encoding.map(|encoding| encoding.name()),
            max_record_bytes: sample.kind.layout.max_record_bytes.max(MAX_RECORD_BYTES),
            ..Reading::default()
        };
        if sample.kind.layout.format.is_none() {
            self.set_format(&mut reading, sample.layout.format.filter(|it| *it == Format::WINDOWS).unwrap_or(content));
        }
        let is_timed = self.take_time(&sample, &mut reading);
        let is_unknown = sample.kind.layout.format.is_none() && sample.kind.time.is_empty() && content != Format::EVTX;
        let ambiguity = if is_unknown {
            self.guess_all(content, &mut reading)?
        } else if is_timed {
            None
        } else {
            let layout = Layout { derived: Vec::new(), paths: <_>::default(), ..sample.layout.clone() };
            self.guess(Some(layout), &mut reading).and_then(|guess| guess.ambiguity)
        };
        reading.is_untimed = !is_timed && reading.time.is_empty();
        reading.needs_time = reading.is_untimed && sample.kind.time.is_empty();
        Ok(Found { reading, is_mixed, ambiguity })
    }

    /// A mapping's layout, or a plain one, with what the user has said about all files.
    fn base(&self, layout: Option<&Layout>) -> Layout {
        let layout = layout.cloned().unwrap_or_else(|| Layout::new(None, Vec::new()));
        Layout { encoding: self.given.encoding.unwrap_or(layout.encoding), ends_at_damage: true, ..layout }
    }

    fn recognize(&self, content: Format) -> Result<(Sample<'a>, bool), Refusal> {
        let path = &self.input.path;
        let reader = FileReader::open(path, &Layout { format: Some(Format::JSON), ..self.base(None) }, false);
        let wrapper = reader.ok().filter(|_| content == Format::JSON).and_then(|reader| reader.wrapping_field(&[]));
        // To any other mapping a document is one long record, which takes long to pass over.
        let mut kinds: Vec<_> = self.kinds.iter().filter(|kind| !kind.recognize.is_empty()).collect();
        kinds.sort_by_key(|kind| wrapper.is_some() && kind.layout.records != wrapper);
        let unwrapped = kinds.iter().filter(|kind| wrapper.is_some() && kind.layout.records.is_none());
        let tries = kinds.iter().map(|kind| (*kind, None)).chain(unwrapped.map(|kind| (*kind, wrapper.clone())));
        let mut best: Option<Sample<'a>> = None;
        for sample in tries.filter_map(|(kind, records)| self.sample(kind, content, records).ok()) {
            let is_empty_document = sample.layout.records.is_some() && sample.records + sample.malformed == 0;
            if sample.is_recognized() && sample.recognized == sample.records
                || is_empty_document && content == Format::JSON
            {
                return Ok((sample, false));
            } else if sample.is_recognized() && best.as_ref().is_none_or(|best| sample.recognized > best.recognized) {
                best = Some(sample);
            }
        }
        match best {
            Some(best) => Ok((best, content.is_json())),
            None => Ok((self.sample_as(if content == Format::EVTX { WINDOWS } else { GENERIC }, content)?, false)),
        }
    }

    fn sample_as(&self, name: &str, content: Format) -> Result<Sample<'a>, Refusal> {
        let kind = self.kinds.iter().find(|kind| kind.name == name).ok_or(Refusal::NoLog)?;
        // Text that is not JSON may be a table or a log. If the mapping does not tell, the guess will.
        let is_open = content == Format::CSV && kind.time.is_empty();
        self.sample(kind, if is_open { Format::TEXT } else { content }, None).map_err(Refusal::Unreadable)
    }

    /// `records` is the array that holds them, if the mapping names none.
    fn sample(&self, kind: &'a LogKind, content: Format, records: Option<String>) -> Result<Sample<'a>, FileError> {
        let (format, records) = (kind.layout.format.or(Some(content)), kind.layout.records.clone().or(records));
        let mut layout = Layout { format, records, ..self.base(Some(&kind.layout)) };
        // Other text is also tried as a table, and the search for its header goes on up to the limit.
        if content.is_json() && format.is_some_and(Format::is_json) {
            layout.max_record_bytes = layout.max_record_bytes.max(MAX_RECORD_BYTES);
        }
        let is_for_windows = kind.layout.format.is_none() && !kind.time.is_empty() && kind.slot("EventID").is_some();
        if is_for_windows && content == Format::JSON && self.has_nested_data(&layout) {
            layout.format = Some(Format::WINDOWS);
        }
        let mut reader = FileReader::open(&self.input.path, &layout, false)?;
        let mut sample = Sample { kind, layout, records: 0, malformed: 0, recognized: 0, times: <_>::default() };
        let joined = |row: &Row<'_>, names: &[String]| {
            let texts = names.iter().map(|name| row.text(kind.slot(name)?));
            Some(texts.collect::<Option<Vec<_>>>()?.join(" ")).filter(|text| !text.is_empty())
        };
        while sample.records + sample.malformed < SAMPLE_RECORDS
            && let Some(chunk) = reader.next_chunk(SAMPLE_CHUNK_BYTES)?
        {
            chunk.decode(|_, row| {
                let Ok(row) = row else { return sample.malformed += 1 };
                let has = |name: &String| kind.slot(name).is_some_and(|at| row.text(at).is_some() || row.is_filled(at));
                sample.records += 1;
                sample.recognized += usize::from(kind.recognize.iter().any(|set| set.iter().all(has)));
                for (texts, names) in sample.times.iter_mut().zip([&self.given.time, &kind.time]) {
                    texts.extend(joined(row, names));
                }
            });
        }
        Ok(sample)
    }

    /// Whether one of the first events has its data in an object. Its `EventID` alone would pass it for a flat one.
    fn has_nested_data(&self, layout: &Layout) -> bool {
        let fields = ["EventData", "event_data", "UserData", "user_data"].map(str::to_owned).to_vec();
        let layout = Layout { fields, paths: <_>::default(), derived: Vec::new(), time: None, ..layout.clone() };
        let Ok(mut reader) = FileReader::open(&self.input.path, &layout, false) else { return false };
        let (mut records, mut is_nested) = (0, false);
        while records < SAMPLE_RECORDS
            && let Ok(Some(chunk)) = reader.next_chunk(SAMPLE_CHUNK_BYTES)
        {
            chunk.decode(|_, row| {
                records += 1;
                is_nested |= row.is_ok_and(|row| (0..layout.fields.len()).any(|slot| row.nested(slot).is_some()));
            });
        }
        is_nested
    }

    /// Takes the time that the user has named or else the mapping's, if most of it can be read.
    fn take_time(&self, sample: &Sample<'_>, reading: &mut Reading) -> bool {
        let [named, own] = &sample.times;
        let (texts, fields) = if named.is_empty() { (own, &[][..]) } else { (named, &self.given.time[..]) };
        let formats = self.given.time_format.iter().chain([&sample.kind.time_format]);
        for (format, parser) in formats.filter_map(|it| Some((it, TimeParser::new(it, TimeZone::UTC).ok()?))) {
            let read: Vec<_> = texts.iter().map(|text| parser.read(text)).collect();
            if read.iter().flatten().filter(|it| !matches!(it, Parsed::MaybeDays(_))).count() * 2 > read.len() {
                reading.time = fields.to_vec();
                reading.time_format = Some(format.clone()).filter(|format| *format != sample.kind.time_format);
                self.set_year(reading, init::first_year(&read, &parser, &self.input.path));
                return true;
            }
        }
        false
    }

    fn set_year(&self, reading: &mut Reading, guessed: Option<i16>) {
        reading.year = guessed.map(|guessed| self.given.year.unwrap_or(guessed));
    }

    /// Names the format only if the file's name would lead to another, so that there are few sources.
    fn set_format(&self, reading: &mut Reading, format: Format) {
        let is_found = |by_name: Format| by_name == format || by_name == Format::JSON && format == Format::EVTX;
        reading.format = Some(format).filter(|_| !is_found(Format::of_path(&self.input.path)));
    }

    /// Guesses the time and, without a `layout`, the format too.
    fn guess(&self, layout: Option<Layout>, reading: &mut Reading) -> Option<Guess> {
        let Given { time, time_format, .. } = self.given;
        let guess =
            init::guess(&self.input.path, layout.unwrap_or_else(|| self.base(None)), time, time_format.as_deref());
        if let Some(time) = guess.as_ref().and_then(|guess| guess.time.as_ref()) {
            (reading.time, reading.time_format) = (time.fields.clone(), Some(time.format.clone()));
            reading.derive = time.derived.clone();
            self.set_year(reading, time.year);
        }
        guess
    }

    /// For a file of which the mapping knows nothing. Gives the message, if its times can be read in two ways.
    fn guess_all(&self, content: Format, reading: &mut Reading) -> Result<Option<String>, Refusal> {
        const LONGEST_COLUMN_NAME: usize = 40;
        let (guess, path) = (self.guess(None, reading), &self.input.path);
        // Nearly any text can pass for a table.
        let is_plausible = |guess: &Guess| {
            guess.layout.format != Some(Format::CSV)
                || guess.time.is_some()
                || guess.ambiguity.is_some()
                || Format::of_path(path) == Format::CSV
                || self.input.is_named
                    && guess.is_clean
                    && guess.fields.iter().all(|it| it.len() <= LONGEST_COLUMN_NAME)
        };
        match guess.filter(is_plausible) {
            Some(Guess { layout, fields, ambiguity, .. }) => {
                self.set_format(reading, layout.format.unwrap_or(content));
                (reading.pattern, reading.records) = (layout.pattern.map(|it| it.as_str().to_owned()), layout.records);
                let is_untimed_table = reading.time.is_empty() && layout.format == Some(Format::CSV);
                reading.column = fields.into_iter().next().filter(|_| is_untimed_table);
                return Ok(ambiguity);
            }
            None if content == Format::JSON => {}
            None if self.input.is_named || has_extension(path, &["log"]) => self.set_format(reading, Format::TEXT),
            None => return Err(Refusal::NoLog),
        }
        Ok(None)
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}
