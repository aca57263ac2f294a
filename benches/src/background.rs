//! A process that runs beside the harness, and does not outlive it. Its costs are read from Linux's `/proc`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::corrflow::number_before;

const POLL: Duration = Duration::from_millis(10);

/// The process, which is killed when this is dropped.
pub struct Background {
    name: String,
    child: Child,
    log: PathBuf,
    unread: BufReader<File>,
    /// The start of a line that is still being written.
    line: Vec<u8>,
}

impl Background {
    /// Starts `command`, with all that it says going to the file `log`.
    pub fn start(name: &str, command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::create(log).with_context(|| format!("cannot create {}", log.display()))?;
        let unread = BufReader::new(File::open(log)?);
        end_with_parent(command.stdin(Stdio::piped()).stdout(file.try_clone()?).stderr(file));
        let child = command.spawn().with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name: name.to_owned(), child, log: log.to_owned(), unread, line: Vec::new() })
    }

    /// Writes a line to its standard input. If it has ended, the wait for its answer tells.
    pub fn tell(&mut self, line: &str) {
        _ = self.child.stdin.as_mut().map(|input| writeln!(input, "{line}"));
    }

    /// Its next line that is `wanted`, or `None` if it says none within `limit`.
    pub fn await_line(&mut self, wanted: impl Fn(&str) -> bool, limit: Duration) -> Result<Option<String>> {
        let deadline = Instant::now() + limit;
        while Instant::now() < deadline {
            self.unread.read_until(b'\n', &mut self.line)?;
            if self.line.ends_with(b"\n") {
                let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
                if wanted(&line) {
                    return Ok(Some(line));
                }
            } else {
                self.check_running()?;
                thread::sleep(POLL);
            }
        }
        Ok(None)
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// Fails, with what it said, if it has ended.
    pub fn check_running(&mut self) -> Result<()> {
        match self.status()? {
            Some(status) => bail!("{} ended ({status}):\n{}", self.name, self.said().trim_end()),
            None => Ok(()),
        }
    }

    /// All that it has said.
    pub fn said(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// Sends it the signal with this name.
    #[cfg(feature = "kafka")]
    pub fn signal(&self, name: &'static str) -> Result<()> {
        let status = Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.child.id())).status()?;
        anyhow::ensure!(status.success(), "cannot send SIG{name} to {}", self.name);
        Ok(())
    }

    /// Its greatest resident memory so far.
    pub fn peak_mib(&self) -> Result<f64> {
        let status = self.proc_file("status")?;
        let kib = status.lines().find(|line| line.starts_with("VmHWM")).and_then(|line| number_before("kB", line));
        Ok(kib.with_context(|| format!("the system does not tell the peak memory of {}", self.name))? as f64 / 1024.0)
    }

    /// The user and system time of all its threads so far.
    pub fn cpu_seconds(&self) -> Result<f64> {
        const TICKS_PER_SECOND: f64 = 100.0;
        let stat = self.proc_file("stat")?;
        let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let ticks: Result<u64, _> = after_name.skip(11).take(2).map(str::parse::<u64>).sum();
        Ok(ticks? as f64 / TICKS_PER_SECOND)
    }

    fn proc_file(&self, name: &str) -> Result<String> {
        fs::read_to_string(format!("/proc/{}/{name}", self.child.id())).context("this needs Linux")
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // These fail only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A harness that is killed drops nothing, and a live run would wait for its broker for ever.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "the standard library does not expose prctl")]
fn end_with_parent(command: &mut Command) {
    use std::os::unix::process::CommandExt;
    // SAFETY: `prctl` is one system call, which neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            Ok(())
        });
    }
}

#[cfg(not(target_os = "linux"))]
fn end_with_parent(_: &mut Command) {}
