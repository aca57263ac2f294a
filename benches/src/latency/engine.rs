//! A `corrflow run` in the background, which does not outlive the harness.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::corrflow::{Corrflow, number_before};

const PATIENCE: Duration = Duration::from_secs(120);

/// The process, which is killed when this is dropped.
pub struct Engine {
    child: Child,
    log: PathBuf,
}

impl Engine {
    /// Starts it, with its state and log beside `pipeline`, and waits until it reads its input.
    pub fn start(corrflow: &Corrflow, pipeline: &Path) -> Result<Self> {
        let mut engine = Self::spawn(corrflow, pipeline)?;
        engine.await_line(": running")?;
        Ok(engine)
    }

    /// Starts it on the state that it has left, and returns how many records its recovery reads again.
    pub fn records_read_again(corrflow: &Corrflow, pipeline: &Path) -> Result<u64> {
        // It only says that it is running once it has recovered, so a recovery that fails is not reported as done.
        let line = Self::start(corrflow, pipeline)?.await_line("Resuming after tick")?;
        number_before("record", &line).with_context(|| format!("there is no count of records in {line:?}"))
    }

    /// Fails, with what it said, if it has ended.
    pub fn check_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("corrflow ended ({status}):\n{}", self.said().trim_end()),
            None => Ok(()),
        }
    }

    /// Sends it the signal with this name.
    pub fn signal(&self, name: &'static str) -> Result<()> {
        let status = Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.child.id())).status()?;
        ensure!(status.success(), "cannot send SIG{name} to corrflow");
        Ok(())
    }

    /// Its greatest resident memory so far.
    pub fn peak_mib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).context("this needs Linux")?;
        let kib = status.lines().find(|line| line.starts_with("VmHWM")).and_then(|line| number_before("kB", line));
        Ok(kib.context("the system does not tell corrflow's peak memory")? as f64 / 1024.0)
    }

    /// Ends it with SIGKILL.
    pub fn kill(self) {
        drop(self);
    }

    fn spawn(corrflow: &Corrflow, pipeline: &Path) -> Result<Self> {
        let log = pipeline.with_extension("log");
        let mut command = corrflow.command("run", pipeline);
        command.arg("--state").arg(pipeline.with_extension("state"));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
        end_with_parent(&mut command);
        Ok(Self { child: command.spawn().context("cannot start corrflow")?, log })
    }

    fn await_line(&mut self, part: &str) -> Result<String> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let said = self.said();
            if let Some(line) = said.lines().find(|line| line.contains(part)) {
                return Ok(line.to_owned());
            }
            self.check_running()?;
            ensure!(Instant::now() < deadline, "corrflow did not say {part:?} in {PATIENCE:?}:\n{}", said.trim_end());
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn said(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }
}

impl Drop for Engine {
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
