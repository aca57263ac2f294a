//! Running a child process and taking what it cost from the kernel.

use std::io::{self, Read, Seek};
use std::mem::MaybeUninit;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// The unit of `ru_maxrss`.
const MAXRSS_BYTES: f64 = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
const MIB: f64 = 1024.0 * 1024.0;
/// How often a process with a time limit is looked at.
const POLL: Duration = Duration::from_millis(5);

/// The cost of one run.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Cost {
    pub seconds: f64,
    /// User and system time of all threads.
    pub cpu_seconds: f64,
    /// Peak resident memory.
    pub peak_mib: f64,
}

/// The costs of one or more runs of the same thing.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Runs(Vec<Cost>);

impl Runs {
    /// Fails if there is no run.
    pub fn new(costs: Vec<Cost>) -> Result<Self> {
        ensure!(!costs.is_empty(), "no run was measured");
        Ok(Self(costs))
    }

    /// The median of each figure on its own.
    pub fn median(&self) -> Cost {
        let median = |figure: fn(&Cost) -> f64| Spread::of(self.0.iter().map(figure)).median;
        Cost {
            seconds: median(|cost| cost.seconds),
            cpu_seconds: median(|cost| cost.cpu_seconds),
            peak_mib: median(|cost| cost.peak_mib),
        }
    }

    /// Each run's cost, in the order in which they ran.
    pub fn each(&self) -> &[Cost] {
        &self.0
    }

    /// How long they took.
    pub fn seconds(&self) -> Spread {
        Spread::of(self.0.iter().map(|cost| cost.seconds))
    }
}

/// The middle and the ends of some figures.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    /// There must be a figure.
    pub fn of(figures: impl IntoIterator<Item = f64>) -> Self {
        let mut figures: Vec<f64> = figures.into_iter().collect();
        figures.sort_by(f64::total_cmp);
        let last = figures.len() - 1;
        Self { least: figures[0], median: figures[last / 2].midpoint(figures[last.div_ceil(2)]), most: figures[last] }
    }
}

impl From<f64> for Spread {
    fn from(figure: f64) -> Self {
        Self::of([figure])
    }
}

/// A process that has ended, well or badly.
#[derive(Deserialize, Serialize)]
pub struct Finished {
    /// As `wait` gives it.
    status: i32,
    pub cost: Cost,
    /// It was killed at its time limit.
    pub timed_out: bool,
    /// Standard output and standard error, interleaved.
    pub output: String,
    command: String,
}

impl Finished {
    /// Turns a failed process into an error that quotes its output.
    pub fn success(self) -> Result<Self> {
        let Self { status, command, output, .. } = &self;
        let status = ExitStatus::from_raw(*status);
        ensure!(status.success(), "{command} failed ({status}):\n{}", output.trim_end());
        Ok(self)
    }
}

/// Runs `command` to its end, with its output kept off the terminal. For its peak memory, see [`crate::launcher`].
pub fn run(command: &mut Command) -> Result<Finished> {
    run_within(command, None)
}

/// As [`run`], but kills the process at `limit`. With a limit, its seconds are only as exact as [`POLL`].
pub fn run_within(command: &mut Command, limit: Option<Duration>) -> Result<Finished> {
    let program = format!("`{}`", command.get_program().display());
    let mut log = tempfile::tempfile().context("cannot create a temporary file")?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);

    let started = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot start {program}; is it installed?"))?;
    let deadline = limit.map(|limit| started + limit);
    let (status, usage, timed_out) = wait(child, deadline).with_context(|| format!("cannot wait for {program}"))?;
    let cost = Cost {
        seconds: started.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 * MAXRSS_BYTES / MIB,
    };

    let mut output = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut output)?;
    let output = String::from_utf8_lossy(&output).into_owned();
    Ok(Finished { status, cost, timed_out, output, command: program })
}

/// `Child::wait`, but with the resources that this one child used, and whether it was killed at `deadline`.
#[allow(unsafe_code, reason = "the standard library does not expose wait4")]
fn wait(mut child: Child, deadline: Option<Instant>) -> io::Result<(i32, libc::rusage, bool)> {
    let (mut status, mut usage, mut killed) = (0, MaybeUninit::uninit(), false);
    loop {
        let flags = if deadline.is_some() && !killed { libc::WNOHANG } else { 0 };
        // SAFETY: both pointers are valid for writes, and owning `child` means that it is not reaped.
        match unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, flags, usage.as_mut_ptr()) } {
            // SAFETY: `wait4` reaped the child, so it filled `usage`.
            1.. => return Ok((status, unsafe { usage.assume_init() }, killed)),
            0 if deadline.is_some_and(|deadline| Instant::now() < deadline) => thread::sleep(POLL),
            0 => {
                child.kill()?;
                killed = true;
            }
            _ => {
                let error = io::Error::last_os_error();
                if error.kind() != io::ErrorKind::Interrupted {
                    return Err(error);
                }
            }
        }
    }
}

fn seconds(time: libc::timeval) -> f64 {
    time.tv_sec as f64 + time.tv_usec as f64 / 1e6
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// Runs that took these seconds and had these peaks.
    pub fn runs(figures: &[(f64, f64)]) -> Runs {
        let cost = |&(seconds, peak_mib)| Cost { seconds, cpu_seconds: seconds * 2.0, peak_mib };
        Runs::new(figures.iter().map(cost).collect()).unwrap()
    }

    #[test]
    fn each_figure_has_its_own_median() {
        let odd = runs(&[(9.0, 20.0), (1.0, 30.0), (2.0, 10.0)]);
        assert_eq!(odd.median(), Cost { seconds: 2.0, cpu_seconds: 4.0, peak_mib: 20.0 });
        assert_eq!(odd.seconds(), Spread { least: 1.0, median: 2.0, most: 9.0 });
        assert_eq!(runs(&[(1.0, 0.0), (2.0, 0.0)]).median().seconds, 1.5);
    }

    #[test]
    fn a_failure_quotes_the_output() {
        let finished = run(Command::new("sh").args(["-c", "echo oops >&2; exit 3"])).unwrap();
        let error = finished.success().err().unwrap();
        assert_eq!(error.to_string(), "`sh` failed (exit status: 3):\noops");
    }

    #[test]
    fn only_a_process_that_outlasts_its_limit_is_killed() {
        assert!(run_within(Command::new("sleep").arg("60"), Some(POLL)).unwrap().timed_out);
        assert!(!run_within(&mut Command::new("true"), Some(Duration::from_secs(60))).unwrap().timed_out);
    }
}
