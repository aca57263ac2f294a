//! Windows events, from EVTX files and from the JSON that tools make of them, as flat objects.
//!
//! Each tool nests an event in its own way, but rules know only the names of its parts. So the elements of `System`
//! and the event's data become members of one object. An attribute is `ELEMENT_ATTRIBUTE`, as in `Provider_Name`, and
//! data whose name `System` has taken is `EventData_NAME`.

use std::borrow::Cow;

use super::json::{self, Json};
use super::{Codec, DecodeError, Decoder, Layout, Opened, RecordKind};
use crate::json_text::{ObjectWriter, write_compact};
use crate::stream::ReadBuffer;

const DAMAGED: DecodeError = DecodeError::Invalid(
    "this part of the EVTX file is damaged, and `raw` says where; the rest is read, but export the log again if you can",
);

/// Winlogbeat's names for the elements of `System`.
const BEAT_NAMES: [(&str, &str); 10] = [
    ("event_id", "EventID"),
    ("channel", "Channel"),
    ("log_name", "Channel"),
    ("computer_name", "Computer"),
    ("provider_name", "Provider_Name"),
    ("source_name", "Provider_Name"),
    ("record_id", "EventRecordID"),
    ("record_number", "EventRecordID"),
    ("@timestamp", "TimeCreated"),
    ("message", "Message"),
];

/// The members in which an event has its data.
const DATA_NAMES: [&str; 2] = ["EventData", "event_data"];
const USER_DATA_NAMES: [&str; 2] = ["UserData", "user_data"];
/// The members in which the exports of Elasticsearch and of Splunk have the event.
const WRAPPER_NAMES: [&str; 2] = ["_source", "result"];

pub(super) struct Windows {
    /// Whether the file is EVTX, of which the stream makes a line for each event and for each damaged part.
    pub is_binary: bool,
}

impl Codec for Windows {
    fn name(&self) -> &'static str {
        if self.is_binary { "evtx" } else { "windows" }
    }

    fn description(&self) -> &'static str {
        match self.is_binary {
            true => "A Windows event log file. Its events are made flat. Only for replays of files.",
            false => "One Windows event a record, as the JSON of evtx_dump, EvtxECmd or Winlogbeat. It is made flat.",
        }
    }

    fn to_json(&self, record: &[u8], layout: &Layout, out: &mut Vec<u8>) -> Result<bool, DecodeError> {
        if self.is_binary && !record.starts_with(b"{") {
            return Err(DAMAGED);
        }
        let mut nested = Vec::with_capacity(record.len());
        let is_lossy = Json.to_json(record, layout, &mut nested)?;
        // What is not valid goes on as it is, so that the decoder says what is wrong with it.
        let valid = str::from_utf8(&nested).ok().filter(|text| json::is_container(text));
        if valid.and_then(|text| flatten(text, out)).is_none() {
            out.extend_from_slice(&nested);
        }
        Ok(is_lossy)
    }

    fn decoder(&self, layout: &Layout) -> Box<dyn Decoder> {
        json::converting_decoder(layout, json::Names::of(layout))
    }

    fn open(&self, input: &mut ReadBuffer, layout: &Layout, _: Option<&str>) -> Opened {
        if self.is_binary && !input.stream.is_evtx()? && input.fill(1)? {
            return Err(input.stream.unsupported("it does not start as an EVTX file does; export the log again"));
        }
        json::open_converted(input, layout)
    }

    fn record_kind(&self) -> RecordKind {
        RecordKind::Object
    }
}

/// The members of an object, each with its value as written. Any other value has none.
struct Members<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Members<'a> {
    fn of(value: &'a str) -> Self {
        let mut parts = value.starts_with('{').then(|| json::parts(value)).into_iter().flatten();
        Self(std::iter::from_fn(|| Some((json::content(parts.next()?), parts.next()?))).collect())
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| *value)
    }

    fn first_of(&self, names: &[&str]) -> Option<&'a str> {
        names.iter().find_map(|name| self.get(name))
    }

    fn iter(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, value)| (&**key, *value))
    }
}

/// Writes nothing and gives `None` if the record is of no known shape, as one that is flat already.
fn flatten(record: &str, out: &mut Vec<u8>) -> Option<()> {
    let root = Members::of(record);
    let is_event = || root.first_of(&["EventID", "EventId", "event_id", "Event", "System", "winlog"]).is_some();
    match root.first_of(&WRAPPER_NAMES).filter(|it| it.starts_with('{') && !is_event()) {
        Some(event) => flatten_event(&Members::of(event), out).or_else(|| {
            out.extend_from_slice(event.as_bytes());
            Some(())
        }),
        None => flatten_event(&root, out),
    }
}

fn flatten_event(root: &Members<'_>, out: &mut Vec<u8>) -> Option<()> {
    let is_data = |name: &str, value: &str| {
        (DATA_NAMES.contains(&name) || USER_DATA_NAMES.contains(&name)) && value.starts_with(['{', '['])
    };
    let inner = root.get("Event").map(Members::of);
    let event = inner.as_ref().unwrap_or(root);
    let beat = root.get("winlog").map(Members::of);
    let mut flat;
    if let Some(system) = event.get("System").filter(|it| it.starts_with('{')) {
        flat = Flat::open(out);
        Members::of(system).iter().for_each(|(name, value)| flat.element(name, value));
        flat.data_of(event);
        let rendered = event.get("RenderingInfo").and_then(|it| Members::of(it).get("Message"));
        rendered.into_iter().for_each(|message| flat.datum("Message", message));
    } else if beat.is_some() || root.get("log_name").and(root.get("event_id")).is_some() {
        flat = Flat::open(out);
        flat.beat(root, beat.as_ref());
    } else if root.first_of(&["EventID", "EventId"]).is_some() && root.iter().any(|(name, it)| is_data(name, it)) {
        // The elements of `System` are at the top already, but the data is not.
        flat = Flat::open(out);
        for (name, value) in root.iter().filter(|(name, value)| !is_data(name, value)) {
            match name {
                "Provider" | "TimeCreated" => flat.element(name, value),
                _ => flat.system(name, value),
            }
        }
        flat.data_of(root);
    } else {
        // EvtxECmd keeps the event's data as JSON in a string.
        let payload = json::content(root.get("EventId").and(root.get("Payload")).filter(|it| it.starts_with('"'))?);
        let payload = json::is_container(&payload).then(|| Members::of(&payload))?;
        flat = Flat::open(out);
        let own = root.iter().filter(|(name, _)| !["Payload", "UserName", "ProcessId", "ThreadId"].contains(name));
        own.for_each(|(name, value)| flat.system(if name == "EventId" { "EventID" } else { name }, value));
        flat.data_of(&payload);
    }
    flat.object.close();
    Some(())
}

struct Flat<'a> {
    object: ObjectWriter<'a>,
    /// The names that the event's data cannot have.
    taken: Vec<String>,
}

impl<'a> Flat<'a> {
    fn open(out: &'a mut Vec<u8>) -> Self {
        Self { object: ObjectWriter::open(out), taken: Vec::new() }
    }

    /// An element of `System`. Its attributes are inside it or, as `NAME_attributes`, beside it.
    fn element(&mut self, name: &str, value: &str) {
        if !value.starts_with('{') {
            return self.system(name, value);
        }
        let name = name.strip_suffix("_attributes").unwrap_or(name);
        for (key, value) in Members::of(value).iter() {
            match key.trim_start_matches('@') {
                "#attributes" => self.element(name, value),
                "#text" | "SystemTime" => self.system(name, value),
                attribute => self.system(&format!("{name}_{attribute}"), value),
            }
        }
    }

    fn system(&mut self, name: &str, value: &str) {
        // A record with thousands of such members is no event, and must not take quadratic time.
        const MOST_NAMES: usize = 64;
        if value != "null" {
            self.taken.extend((self.taken.len() < MOST_NAMES).then(|| name.to_owned()));
            self.write(name, value);
        }
    }

    fn data_of(&mut self, event: &Members<'_>) {
        event.first_of(&DATA_NAMES).into_iter().for_each(|data| self.data(data));
        // `UserData` holds one element, of any name, around its fields.
        for (name, value) in Members::of(event.first_of(&USER_DATA_NAMES).unwrap_or_default()).iter() {
            if !is_markup(name) {
                if value.starts_with('{') { self.data(value) } else { self.datum(name, value) }
            }
        }
    }

    fn data(&mut self, data: &str) {
        if data.starts_with('"') {
            return self.datum("Data", data);
        }
        let mut unnamed = Vec::new();
        if data.starts_with('[') {
            self.data_elements(data, &mut unnamed);
        }
        for (name, value) in Members::of(data).iter().filter(|(name, _)| !is_markup(name)) {
            match name {
                "Data" => self.data_elements(value, &mut unnamed),
                _ => self.datum(name, Members::of(value).get("#text").unwrap_or(value)),
            }
        }
        self.unnamed(&unnamed);
    }

    /// One `<Data>` element or a list of them. Those without a name are added to `unnamed`.
    fn data_elements<'t>(&mut self, value: &'t str, unnamed: &mut Vec<&'t str>) {
        if value.starts_with('[') {
            return json::parts(value).for_each(|item| self.data_elements(item, unnamed));
        } else if !value.starts_with('{') {
            return unnamed.extend((value != "null").then_some(value));
        }
        let element = Members::of(value);
        let attributes = element.get("#attributes").and_then(|it| Members::of(it).get("Name"));
        let name = attributes.or(element.get("@Name")).or(element.get("Name")).filter(|it| it.starts_with('"'));
        match (name, element.get("#text")) {
            (Some(name), text) => self.datum(&json::content(name), text.unwrap_or("\"\"")),
            (None, text) => text.into_iter().for_each(|text| self.data_elements(text, unnamed)),
        }
    }

    fn unnamed(&mut self, values: &[&str]) {
        match values {
            [] => {}
            [value] => self.datum("Data", value),
            _ => self.datum("Data", &format!("[{}]", values.join(","))),
        }
    }

    /// Winlogbeat has had its own fields in `winlog` since version 7, and at the top before that.
    fn beat(&mut self, root: &Members<'_>, winlog: Option<&Members<'_>>) {
        let own = winlog.unwrap_or(root);
        for (theirs, name) in BEAT_NAMES {
            own.get(theirs).or(root.get(theirs)).into_iter().for_each(|value| self.system(name, value));
        }
        let is_moved = |name: &str| {
            ["winlog", "event_data", "user_data"].contains(&name) || BEAT_NAMES.iter().any(|(it, _)| *it == name)
        };
        root.iter().filter(|(name, _)| !is_moved(name)).for_each(|(name, value)| self.write(name, value));
        let data = [own.get("event_data"), own.get("user_data")].map(|data| Members::of(data.unwrap_or_default()));
        let mut numbered = Vec::new();
        for (name, value) in data.iter().flat_map(Members::iter) {
            numbered.extend(name.strip_prefix("param").and_then(|it| it.parse::<u32>().ok()).zip(Some(value)));
            self.datum(name, value);
        }
        // It numbers the data that has no name.
        numbered.sort_unstable();
        self.unnamed(&numbered.into_iter().map(|(_, value)| value).collect::<Vec<_>>());
    }

    fn datum(&mut self, name: &str, value: &str) {
        match self.taken.iter().any(|taken| taken == name) {
            true => self.write(&format!("EventData_{name}"), value),
            false => self.write(name, value),
        }
    }

    /// Windows, and so every rule, writes a GUID in braces. Some tools leave them out.
    fn write(&mut self, name: &str, value: &str) {
        let out = self.object.key(name);
        let is_bare_guid = |text: &&str| {
            let lengths =
                text.split('-').map(|part| part.bytes().all(|it| it.is_ascii_hexdigit()).then_some(part.len()));
            (name.ends_with("Guid") || name.ends_with("GUID")) && lengths.eq([8, 4, 4, 4, 12].map(Some))
        };
        match value
            .strip_prefix('"')
            .and_then(|it| it.strip_suffix('"'))
            .filter(|it| it.len() == 36)
            .filter(is_bare_guid)
        {
            Some(guid) => out.extend_from_slice(format!("\"{{{guid}}}\"").as_bytes()),
            None => write_compact(value, out),
        }
    }
}

/// Whether a member holds the attributes of an XML element, and none of the event's data.
fn is_markup(name: &str) -> bool {
    name.starts_with(['#', '@']) || name.ends_with("_attributes")
}
