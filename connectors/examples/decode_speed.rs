//! Measures decoding against `serde_json` filling a borrowed struct, on records like those of workload W1.
//!
//!     cargo run --release -p corrflow-connectors --example decode_speed

use std::borrow::Cow;
use std::error::Error;
use std::hint::black_box;
use std::io::Write;
use std::time::{Duration, Instant};

use corrflow_connectors::{FileReader, Format, Layout, TimeParser, write_time};
use jiff::tz::TimeZone;

/// A pass is short and the best of many is reported, so that a busy machine distorts little.
const RECORDS: usize = 4000;
const PASSES: usize = 200;
const FIELDS: [&str; 4] = ["event_id", "occurred_at", "customer", "type"];

#[derive(serde::Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    event_id: Cow<'a, str>,
    occurred_at: i64,
    #[serde(borrow)]
    customer: Cow<'a, str>,
    #[serde(borrow)]
    r#type: Cow<'a, str>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let (json, csv) = traces();
    measure("JSON, serde_json", || {
        for line in str::from_utf8(black_box(json.as_bytes())).unwrap_or_default().lines() {
            black_box(
                serde_json::from_str::<Event>(line).ok().map(|e| (e.event_id, e.occurred_at, e.customer, e.r#type)),
            );
        }
    });
    measure_decoding("JSON", Format::JSON, &json)?;
    measure_decoding("CSV", Format::CSV, &csv)?;
    for (format, zone, text) in [
        ("auto", "UTC", "1772409599199"),
        ("auto", "UTC", "2026-03-02T10:04:00.123Z"),
        ("auto", "Europe/Paris", "2026-03-02 10:04:00"),
        ("%d/%m/%Y %H:%M:%S", "UTC", "02/03/2026 10:04:00"),
    ] {
        let parser = TimeParser::new(format, TimeZone::get(zone)?)?;
        measure(&format!("{text} in {zone}"), || {
            (0..RECORDS).for_each(|_| _ = black_box(parser.parse(black_box(text))))
        });
    }
    let mut out = Vec::new();
    measure("write_time", || {
        out.clear();
        (0..RECORDS as i64).for_each(|n| write_time(black_box(1_772_409_599_199_000 + n * 7000), &mut out));
    });
    Ok(())
}

/// Includes turning the time into a number, as `serde_json` does.
fn measure_decoding(name: &str, format: Format, trace: &str) -> Result<(), Box<dyn Error>> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(trace.as_bytes())?;
    let fields = FIELDS.map(String::from).into();
    let layout = Layout::new(format, fields);
    let chunk = FileReader::open(file.path(), &layout, false)?.next_chunk(trace.len())?.ok_or("no records")?;
    let times = TimeParser::new("unix_ms", TimeZone::UTC)?;
    measure(name, || {
        chunk.decode(|_, row| {
            let row = row.expect("the trace is well-formed");
            black_box((row.text(0), row.text(1).and_then(|text| times.parse(text)), row.text(2), row.text(3)));
        });
    });
    Ok(())
}

fn measure(name: &str, mut pass: impl FnMut()) {
    let mut best = Duration::MAX;
    for _ in 0..PASSES {
        let start = Instant::now();
        pass();
        best = best.min(start.elapsed());
    }
    println!("{name:<40}{:>6.0} ns a record", best.as_nanos() as f64 / RECORDS as f64);
}

fn traces() -> (String, String) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut json = String::new();
    let mut csv = "event_id,occurred_at,customer,type,amount,currency,country,channel,merchant\n".to_owned();
    for n in 0..RECORDS {
        let (time, customer, merchant) = (1_772_409_599_199 + n * 7, random.u32(..500_000), random.u32(..10_000));
        let kind = ["purchase", "login", "declined", "call"][random.usize(..4)];
        let amount = f64::from(random.u32(..50_000)) / 100.0;
        json += &format!(
            "{{\"event_id\":\"e-{n:09}\",\"occurred_at\":{time},\"customer\":\"c-{customer}\",\"type\":\"{kind}\",\
             \"amount\":{amount},\"currency\":\"EUR\",\"country\":\"FR\",\"channel\":\"web\",\
             \"merchant\":\"m-{merchant}\"}}\n"
        );
        csv += &format!("e-{n:09},{time},c-{customer},{kind},{amount},EUR,FR,web,m-{merchant}\n");
    }
    (json, csv)
}
