//! What Linux says of memory: how much the process may have, and how much it holds.

use std::fs::read_to_string;
use std::path::Path;

/// Those of cgroup v2, then that of v1. Beyond `memory.high` a process is throttled.
const LIMIT_FILES: [&str; 3] = ["memory.max", "memory.high", "memory.limit_in_bytes"];

/// The machine's memory, or the least limit of the process's cgroups. `root` holds `proc` and `sys`.
pub(super) fn available(root: &Path) -> Option<u64> {
    let machine = figure(&root.join("proc/meminfo"), "MemTotal:").map(|kib| kib << 10);
    machine.into_iter().chain(cgroup_limit(root)).min()
}

pub(super) fn resident_bytes() -> Option<u64> {
    of_process("VmRSS:")
}

/// The most memory that the process has held.
pub(crate) fn peak_bytes() -> Option<u64> {
    of_process("VmHWM:")
}

fn of_process(name: &str) -> Option<u64> {
    figure(Path::new("/proc/self/status"), name).map(|kib| kib << 10)
}

/// The number after `name` on a line of the file.
fn figure(file: &Path, name: &str) -> Option<u64> {
    read_to_string(file).ok()?.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
}

fn cgroup_limit(root: &Path) -> Option<u64> {
    let [groups, mounts] = ["cgroup", "mountinfo"].map(|name| read_to_string(root.join("proc/self").join(name)).ok());
    let (groups, mounts) = groups.zip(mounts)?;
    let has_memory = |controllers: &str| controllers.split(',').any(|it| it == "memory");
    let limit_below = |mount: &str| {
        let (place, system) = mount.split_once(" - ")?;
        let (mut place, mut system) = (place.split(' ').skip(3), system.split(' '));
        let (top, point, kind) = (place.next()?, root.join(place.next()?.trim_start_matches('/')), system.next()?);
        let is_v1 = kind == "cgroup" && has_memory(system.nth(1)?);
        let own = groups.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            (if is_v1 { has_memory(controllers) } else { kind == "cgroup2" && controllers.is_empty() }).then_some(path)
        })?;
        // A container may be shown only its own part of the hierarchy.
        let own = Path::new(own).strip_prefix(top).unwrap_or(Path::new(""));
        own.ancestors().filter_map(|group| limit_of(&point.join(group))).min()
    };
    mounts.lines().filter_map(limit_below).min()
}

/// Where there is no limit, v2 has the word `max`, and v1 a huge number.
fn limit_of(group: &Path) -> Option<u64> {
    let inherited = figure(&group.join("memory.stat"), "hierarchical_memory_limit ");
    LIMIT_FILES.iter().filter_map(|file| figure(&group.join(file), "")).chain(inherited).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2: &str = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
    const UNLIMITED: &str = "9223372036854771712\n";

    /// On a machine of 8,192 bytes. `files` are below `/sys/fs/cgroup`.
    fn available_with(groups: &str, mounts: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let system = [("meminfo", "MemTotal:     8 kB\n"), ("self/cgroup", groups), ("self/mountinfo", mounts)];
        for (folder, files) in [("proc", &system[..]), ("sys/fs/cgroup", files)] {
            for (name, text) in files {
                let path = root.path().join(folder).join(name);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, text).unwrap();
            }
        }
        available(root.path())
    }

    #[test]
    fn under_v2_the_least_limit_of_the_group_and_those_above_it_counts() {
        let with = |files: &[_]| available_with("0::/a.slice/b.service\n", V2, files);
        assert_eq!(with(&[("a.slice/b.service/memory.max", "max\n"), ("other/memory.max", "1\n")]), Some(8192));
        assert_eq!(with(&[("a.slice/b.service/memory.max", "500\n"), ("a.slice/memory.max", "400\n")]), Some(400));
        assert_eq!(with(&[("a.slice/b.service/memory.high", "300\n"), ("a.slice/memory.max", "400\n")]), Some(300));
        assert_eq!(available_with("0::/\n", V2, &[("memory.max", "200\n")]), Some(200));
    }

    #[test]
    fn under_v1_a_container_finds_its_group_at_the_mount_point() {
        let groups = "5:cpu,cpuacct:/other\n4:memory:/docker/c1\n0::/\n";
        let mounts = |top: &str| {
            format!(
                "33 32 0:30 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n\
                 36 32 0:33 {top} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
            )
        };
        let on_host =
            [("memory/memory.limit_in_bytes", UNLIMITED), ("memory/docker/c1/memory.limit_in_bytes", "700\n")];
        assert_eq!(available_with(groups, &mounts("/"), &on_host), Some(700));
        assert_eq!(available_with(groups, &mounts("/"), &on_host[..1]), Some(8192));
        let inside = [on_host[0], ("memory/memory.stat", "cache 5\nhierarchical_memory_limit 600\n")];
        assert_eq!(available_with(groups, &mounts("/docker/c1"), &inside), Some(600));
    }

    #[test]
    fn what_cannot_be_read_is_no_limit() {
        assert_eq!(available_with("nonsense", " - \n- cgroup\n", &[]), Some(8192));
        assert_eq!(available(Path::new("/nowhere")), None);
    }
}
