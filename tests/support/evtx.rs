//! Writes small EVTX files: binary XML without templates, in chunks whose checksums are left at zero.

pub const HEADER_BYTES: usize = 4096;
pub const CHUNK_BYTES: usize = 1 << 16;
pub const CHUNK_HEADER_BYTES: usize = 512;

#[derive(Clone)]
pub struct Element {
    name: &'static str,
    attribute: Option<(&'static str, String)>,
    text: Option<String>,
    children: Vec<Element>,
}

fn element(name: &'static str, children: Vec<Element>) -> Element {
    Element { name, attribute: None, text: None, children }
}

fn text(name: &'static str, text: &str) -> Element {
    Element { text: Some(text.to_owned()), ..element(name, Vec::new()) }
}

/// An event of the host `pc-1`. Data with an empty name has none.
pub fn event(channel: &str, id: u32, time: &str, data: &[(&str, &str)]) -> Element {
    let created = Element { attribute: Some(("SystemTime", time.to_owned())), ..element("TimeCreated", Vec::new()) };
    let system = vec![text("EventID", &id.to_string()), created, text("Channel", channel), text("Computer", "pc-1")];
    let datum = |(name, value): &(&str, &str)| Element {
        attribute: (!name.is_empty()).then(|| ("Name", (*name).to_owned())),
        ..text("Data", value)
    };
    element("Event", vec![element("System", system), element("EventData", data.iter().map(datum).collect())])
}

/// A file with one chunk for each list of events.
pub fn file(chunks: &[&[Element]]) -> Vec<u8> {
    let (mut file, mut id) = (b"ElfFile\0".to_vec(), 0_u64);
    file.resize(HEADER_BYTES, 0);
    file[42..44].copy_from_slice(&(chunks.len() as u16).to_le_bytes());
    for events in chunks {
        let (mut chunk, first, mut last_start) = (b"ElfChnk\0".to_vec(), id + 1, 0);
        chunk.resize(CHUNK_HEADER_BYTES, 0);
        for event in *events {
            (id, last_start) = (id + 1, chunk.len());
            chunk.extend([&b"**\0\0\0\0\0\0"[..], &id.to_le_bytes(), &[0; 8], &[0x0f, 1, 1, 0]].concat());
            event.write(&mut chunk);
            chunk.push(0);
            let size = (chunk.len() + 4 - last_start) as u32;
            chunk.extend(size.to_le_bytes());
            chunk[last_start + 4..][..4].copy_from_slice(&size.to_le_bytes());
        }
        let offsets = [128, last_start as u32, chunk.len() as u32].map(u32::to_le_bytes).concat();
        chunk[8..52].copy_from_slice(&[[first, id, first, id].map(u64::to_le_bytes).concat(), offsets].concat());
        chunk.resize(CHUNK_BYTES, 0);
        file.extend(chunk);
    }
    file
}

impl Element {
    fn write(&self, chunk: &mut Vec<u8>) {
        chunk.push(if self.attribute.is_some() { 0x41 } else { 0x01 });
        sized(chunk, |chunk| {
            write_name(self.name, chunk);
            if let Some((name, value)) = &self.attribute {
                sized(chunk, |chunk| {
                    chunk.push(0x06);
                    write_name(name, chunk);
                    write_value(value, chunk);
                });
            }
            chunk.push(0x02);
            self.text.iter().for_each(|text| write_value(text, chunk));
            self.children.iter().for_each(|child| child.write(chunk));
            chunk.push(0x04);
        });
    }
}

/// Writes something after its length.
fn sized(chunk: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = chunk.len();
    chunk.extend([0; 4]);
    write(chunk);
    let size = (chunk.len() - start - 4) as u32;
    chunk[start..start + 4].copy_from_slice(&size.to_le_bytes());
}

/// A name is the offset of its entry, which here always follows at once.
fn write_name(name: &str, chunk: &mut Vec<u8>) {
    chunk.extend((chunk.len() as u32 + 4).to_le_bytes());
    chunk.extend([0; 6]);
    write_text(name, chunk);
    chunk.extend([0; 2]);
}

fn write_value(text: &str, chunk: &mut Vec<u8>) {
    chunk.extend([0x05, 0x01]);
    write_text(text, chunk);
}

fn write_text(text: &str, chunk: &mut Vec<u8>) {
    let units = [text.encode_utf16().count() as u16].into_iter().chain(text.encode_utf16());
    chunk.extend(units.flat_map(u16::to_le_bytes));
}
