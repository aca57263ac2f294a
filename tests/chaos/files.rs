//! Two logs that `logrotate` rotates while all the faults strike, and a table that is edited.
//!
//! Each visit must give one final. Its guest is in every edition of the table, so a half-written one would show. It
//! also names a row that an edit is known to have deleted, and would be no visit if that row were still there.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use corrflow_test_broker::Follower;
use fastrand::Rng;
use serde_json::{Value, json};

pub const PIPELINE: &str = include_str!("files.toml");
pub const SCOPE: &str = "visited";

const LOGS: [&str; 2] = ["logs/front.log", "logs/back.log"];
const MODES: [&str; 6] = [
    "create",
    "nocreate",
    "copytruncate",
    "create\ncompress",
    "copytruncate\ncompress\nolddir old\ncreateolddir",
    "copy",
];
const PAUSE: Duration = Duration::from_millis(50);
/// One visit in so many is followed by a rotation.
const ROTATE_EVERY: u32 = 30;
const START_MS: u64 = 1_704_067_200_000;
const STEP_MS: u64 = 200;
const GUESTS: u64 = 20;

#[derive(Clone, Default)]
pub struct Written {
    /// For each visit: the edition of the table that had been seen to be in effect.
    pub visits: Vec<u64>,
    pub rotations: usize,
    edition: u64,
}

pub struct Files {
    folder: PathBuf,
    written: Arc<Mutex<Written>>,
    /// The last edition that was written.
    edition: u64,
    follower: Follower,
    finals: usize,
    /// Dropping the sender ends the thread.
    flow: Option<(Sender<()>, JoinHandle<()>)>,
}

fn table(edition: u64) -> String {
    let names = (0..GUESTS).map(|guest| format!("guest-{guest}")).chain([format!("only-in-{edition}")]);
    names.fold("name,edition\n".to_owned(), |table, name| table + &format!("{name},{edition}\n"))
}

fn append(log: &Path, record: &Value) {
    let mut file = File::options().append(true).create(true).open(log).unwrap();
    file.write_all(format!("{record}\n").as_bytes()).unwrap();
}

fn rotate(folder: &Path, log: &str, mode: &str, number: usize) {
    let rules = format!("{:?} {{\nrotate -1\ndateext\ndateformat -%Y%m%d{number:05}\n{mode}\n}}\n", folder.join(log));
    fs::write(folder.join("rotate.conf"), rules).unwrap();
    let line = "chmod go-w rotate.conf logs && PATH=$PATH:/usr/sbin logrotate --force --state rotate.state rotate.conf";
    let rotated = Command::new("sh").args(["-c", line]).current_dir(folder).output().unwrap();
    assert!(rotated.status.success(), "{}", String::from_utf8_lossy(&rotated.stderr));
}

impl Files {
    /// Makes the files that the pipeline needs to start.
    pub fn prepare(folder: &Path) {
        fs::create_dir(folder.join("logs")).unwrap();
        LOGS.iter().for_each(|log| fs::write(folder.join(log), "").unwrap());
        fs::write(folder.join("staff.csv"), table(1)).unwrap();
    }

    /// `follower` reads the scope's topic. Rotation starts with the first output, since only then is it of a known log.
    pub fn start(folder: &Path, follower: Follower, mut random: Rng) -> Self {
        let (written, (flowing, ended)) = (Arc::<Mutex<Written>>::default(), channel());
        let (shared, own) = (Arc::clone(&written), folder.to_owned());
        let flow = thread::spawn(move || {
            while ended.recv_timeout(PAUSE) == Err(RecvTimeoutError::Timeout) {
                let (mut written, log) = (shared.lock().unwrap(), LOGS[random.usize(..LOGS.len())]);
                let (serial, edition) = (written.visits.len() as u64, written.edition);
                let (guest, former) = (random.u64(..GUESTS), edition.saturating_sub(1));
                let (guest, former) = (format!("guest-{guest}"), format!("only-in-{former}"));
                let time = START_MS + serial * STEP_MS;
                append(&own.join(log), &json!({ "serial": serial, "time": time, "guest": guest, "former": former }));
                written.visits.push(edition);
                if edition > 0 && random.u32(..ROTATE_EVERY) == 0 {
                    written.rotations += 1;
                    rotate(&own, log, MODES[random.usize(..MODES.len())], written.rotations);
                }
            }
        });
        Self { folder: folder.to_owned(), written, edition: 1, follower, finals: 0, flow: Some((flowing, flow)) }
    }

    pub fn written(&self) -> Written {
        self.written.lock().unwrap().clone()
    }

    /// Writes the table's next edition, by rename or slowly in place. `meanwhile` is called when half of it is written.
    pub fn edit_table(&mut self, in_place: bool, meanwhile: impl FnOnce()) {
        self.edition += 1;
        let (text, path) = (table(self.edition), self.folder.join(if in_place { "staff.csv" } else { "staff.new" }));
        let (mut file, (first, second)) = (File::create(&path).unwrap(), text.split_at(text.len() / 2));
        file.write_all(first.as_bytes()).unwrap();
        meanwhile();
        file.write_all(second.as_bytes()).unwrap();
        fs::rename(path, self.folder.join("staff.csv")).unwrap();
    }

    /// Whether a final has shown the last edition.
    pub fn is_table_in_effect(&mut self) -> bool {
        let mut written = self.written.lock().unwrap();
        for value in self.follower.poll() {
            self.finals += 1;
            written.edition = written.edition.max(edition_of(&serde_json::from_slice(&value).unwrap()).unwrap_or(0));
        }
        written.edition == self.edition
    }

    /// Ends the logs with records that are no visits, and make all windows final.
    pub fn end(&mut self) {
        let (flowing, flow) = self.flow.take().expect("logs that grow");
        drop(flowing);
        flow.join().unwrap();
        let time = START_MS + self.written().visits.len() as u64 * STEP_MS + 2000;
        let end = json!({ "serial": "end", "time": time, "former": "guest-0" });
        LOGS.iter().for_each(|log| append(&self.folder.join(log), &end));
    }

    pub fn is_all_final(&mut self) -> bool {
        self.is_table_in_effect() && self.finals >= self.written.lock().unwrap().visits.len()
    }
}

impl Drop for Files {
    /// The thread must not outlive the folder.
    fn drop(&mut self) {
        if let Some((flowing, flow)) = self.flow.take() {
            drop(flowing);
            let _ = flow.join();
        }
    }
}

/// The edition of the table that a visit's correlation saw.
pub fn edition_of(correlation: &Value) -> Option<u64> {
    correlation["evidence"][0]["fields"]["$guest.edition"].as_str()?.parse().ok()
}
