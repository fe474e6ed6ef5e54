//! How much more memory this process and its children may take.

use std::fs;
use std::path::Path;

const KIB: u64 = 1 << 10;

/// Where one version of control groups keeps its figures.
struct Layout {
    /// As `/proc/self/cgroup` has it.
    controller: &'static str,
    root: &'static str,
    limit_file: &'static str,
    /// The line of `memory.stat` with what cannot simply be dropped.
    usage_key: &'static str,
}

const LAYOUTS: [Layout; 2] = [
    Layout {
        controller: "",
        root: "sys/fs/cgroup",
        limit_file: "memory.max",
        usage_key: "anon",
    },
    Layout {
        controller: "memory",
        root: "sys/fs/cgroup/memory",
        limit_file: "memory.limit_in_bytes",
        usage_key: "total_rss",
    },
];

/// The least of what the machine and each control group around this process have left, in bytes.
pub fn free_memory() -> Option<u64> {
    free_memory_under(Path::new("/"))
}

fn free_memory_under(root: &Path) -> Option<u64> {
    let of_machine = figure_in(&root.join("proc/meminfo"), "MemAvailable:");
    let mut amounts = Vec::from_iter(of_machine.map(|kibibytes| kibibytes * KIB));

    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    for line in memberships.lines() {
        let [_, controller, group] = line.splitn(3, ':').collect::<Vec<_>>()[..] else {
            continue;
        };
        for layout in LAYOUTS
            .iter()
            .filter(|layout| layout.controller == controller)
        {
            // In a container, only the outermost of these may exist.
            let groups = Path::new(group.trim_start_matches('/')).ancestors();
            let folders = groups.map(|group| root.join(layout.root).join(group));
            amounts.extend(folders.filter_map(|folder| left_in(&folder, layout)));
        }
    }
    amounts.into_iter().min()
}

fn left_in(group: &Path, layout: &Layout) -> Option<u64> {
    let limit = fs::read_to_string(group.join(layout.limit_file)).ok()?;
    let limit: u64 = limit.trim().parse().ok()?;
    let usage = figure_in(&group.join("memory.stat"), layout.usage_key)?;
    Some(limit.saturating_sub(usage))
}

fn figure_in(file: &Path, key: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let mut words = text.split_whitespace().skip_while(|word| *word != key);
    words.nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free_memory_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let machine = ("proc/meminfo", "MemFree: 1 kB\nMemAvailable: 8 kB\n");
        for (name, text) in files.iter().chain([&machine]) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        free_memory_under(root.path())
    }

    #[test]
    fn with_no_limit_the_machine_counts() {
        assert_eq!(free_memory_with(&[]), Some(8 * KIB));
    }

    #[test]
    fn an_outer_groups_limit_counts() {
        let files = [
            ("proc/self/cgroup", "0::/job/step\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
            ("sys/fs/cgroup/job/memory.max", "5000\n"),
            ("sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3000\n"),
        ];
        assert_eq!(free_memory_with(&files), Some(4000));
    }

    #[test]
    fn a_container_of_version_1_sees_its_group_as_the_root() {
        let files = [
            ("proc/self/cgroup", "4:memory:/docker/1f\n0::/\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n"),
            ("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 500\n"),
        ];
        assert_eq!(free_memory_with(&files), Some(2500));
    }
}
