//! How much memory the machine and its control groups let the process use.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crate::sys::machine_memory;

/// Returns the most bytes that the process can really use: the machine's memory, or less in a container.
pub(super) fn resident_limit() -> usize {
    static LIMIT: LazyLock<usize> = LazyLock::new(|| {
        let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let container = cgroup_limit(&groups, Path::new("/sys/fs/cgroup"));
        machine_memory().into_iter().chain(container).min().unwrap_or(usize::MAX)
    });
    *LIMIT
}

/// Returns the lowest limit of the process's control group and its ancestors. `groups` has a line `id:controllers:path`
/// for each hierarchy, and version 2 names no controller.
fn cgroup_limit(groups: &str, mount: &Path) -> Option<usize> {
    let lowest_in_hierarchy = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_owned(), "memory.max"),
            "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit = |group: &Path| fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(path.trim_start_matches('/')).ancestors().filter_map(limit).min()
    };
    groups.lines().filter_map(lowest_in_hierarchy).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_a_group_or_its_ancestors_holds() {
        let mount = tempfile::tempdir().unwrap();
        let files = [
            ("slice/unit/memory.max", "max\n"),
            ("slice/memory.max", "536870912\n"),
            ("memory/memory.limit_in_bytes", "268435456\n"),
        ];
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(cgroup_limit("0::/slice/unit\n", mount.path()), Some(512 << 20));
        assert_eq!(cgroup_limit("5:cpu:/slice\n4:memory:/seen/from/the/host\n", mount.path()), Some(256 << 20));
        assert_eq!(cgroup_limit("0::/\n", mount.path()), None);
    }
}
