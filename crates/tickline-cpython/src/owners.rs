//! Tells the user's own code from the standard library's, installed packages' and generated code.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    User,
    Library,
    /// Python's import machinery.
    Import,
}

/// The names that prompts and notebooks give to what is typed into them.
const TYPED: [&str; 5] = ["<stdin", "<python-input-", "<ipython-input-", "<console>", "<input>"];
const PACKAGE_FOLDERS: [&str; 4] = ["site-packages", "dist-packages", "__pypackages__", ".triton"];
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/lib/", "/usr/lib64/", "/usr/share/"];
/// What the commands say by which `multiprocessing` starts its own processes.
const HELPERS: [&str; 3] = [
    "from multiprocessing.spawn import",
    "from multiprocessing.forkserver import",
    "from multiprocessing.resource_tracker import",
];

/// What is known of the process that runs the code.
pub struct Surroundings {
    /// Links to its root folder and its working folder.
    root: PathBuf,
    working_folder: PathBuf,
    /// The user's text after `-c`.
    command: Option<String>,
}

fn command_in(arguments: &[String]) -> Option<&str> {
    let mut arguments = arguments.iter().skip(1);
    loop {
        let letters = arguments.next()?.strip_prefix('-').filter(|letters| !letters.is_empty())?;
        // These options take a value, which is the rest of the word or else the next one.
        let Some(place) = letters.find(['c', 'm', 'W', 'X']).filter(|_| !letters.starts_with('-')) else {
            continue;
        };
        let value = Some(&letters[place + 1..]).filter(|rest| !rest.is_empty());
        let value = value.or_else(|| arguments.next().map(String::as_str))?;
        match &letters[place..=place] {
            "c" => return Some(value),
            "m" => return None,
            _ => {}
        }
    }
}

fn is_standard_library(parts: &[&str]) -> bool {
    let is_versioned = |part: &str| {
        let version = part.strip_prefix("python3").map(|rest| rest.trim_end_matches(".zip"));
        version.is_some_and(|version| version.trim_matches(['.', 't', 'd']).parse::<u8>().is_ok())
    };
    parts.array_windows().any(|[lib, folder]| ["lib", "lib64"].contains(lib) && is_versioned(folder))
}

fn is_ticklines(parts: &[&str]) -> bool {
    match parts {
        [.., "tickline", file] => file.starts_with('_'),
        [outer @ .., "_pytorch" | "_startup", _] => {
            outer.iter().rev().take(2).any(|part| part.starts_with("tickline"))
        }
        _ => false,
    }
}

/// Inductor's cache may be anywhere, but names its files by their hashes.
pub fn is_inductors(parts: &[&str]) -> bool {
    let is_hashed = matches!(parts, [.., folder, file] if file.find('.') == Some(52) && file.get(..3) == Some(&format!("c{folder}")));
    is_hashed || parts.iter().any(|part| part.starts_with("torchinductor_"))
}

impl Surroundings {
    pub fn new(root: PathBuf, working_folder: PathBuf, arguments: &[String]) -> Self {
        let command = command_in(arguments).filter(|text| !HELPERS.iter().any(|words| text.contains(words)));
        Self { root, working_folder, command: command.map(String::from) }
    }

    /// A function's file as the user knows it, and whose it is.
    pub fn place(&self, file: &str, name: &str, first_line: i32) -> (String, Owner) {
        let owner_if = |is_users| if is_users { Owner::User } else { Owner::Library };
        let owner = match file {
            _ if file.starts_with("<frozen importlib._bootstrap") => Owner::Import,
            "<frozen zipimport>" => Owner::Import,
            "<string>" => owner_if(self.is_in_command(name, first_line)),
            _ if file.starts_with('<') => owner_if(TYPED.iter().any(|typed| file.starts_with(typed))),
            _ if file.starts_with('/') => self.owner_of(file),
            _ => match self.absolute(file) {
                Some(path) => return (path.clone(), self.owner_of(&path)),
                // The process has left the folder, or the name is made up.
                None if file.ends_with(".py") => self.owner_of(file),
                None => Owner::Library,
            },
        };
        (file.replace("/./", "/"), owner)
    }

    /// Whether such code is the user's if it is a thread's outermost. Further in, it is a string given to `exec`.
    pub fn is_users_at_root(&self, file: &str, name: &str) -> bool {
        self.command.is_some() && (file, name) == ("<string>", "<module>")
    }

    /// Generated code, such as a dataclass's, has the same file name as `python -c`.
    fn is_in_command(&self, name: &str, first_line: i32) -> bool {
        let lines = self.command.iter().flat_map(|text| text.lines());
        let mut lines = lines.skip((first_line as usize).wrapping_sub(1)).map(str::trim_start);
        let Some(line) = lines.find(|line| !line.starts_with('@')) else { return false };
        let words: Vec<_> = line.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        match name.rsplit('.').next().unwrap_or(name) {
            "<lambda>" => words.contains(&"lambda"),
            "<genexpr>" | "<listcomp>" | "<setcomp>" | "<dictcomp>" => {
                words.contains(&"for") || line.ends_with(['(', '[', '{'])
            }
            name => words.array_windows().any(|pair| *pair == ["def", name] || *pair == ["class", name]),
        }
    }

    fn absolute(&self, file: &str) -> Option<String> {
        self.working_folder.join(file).is_file().then_some(())?;
        let path: PathBuf = self.working_folder.read_link().ok()?.join(file).components().collect();
        Some(path.to_string_lossy().into())
    }

    fn owner_of(&self, path: &str) -> Owner {
        let mut parts = Vec::new();
        for part in path.split('/').filter(|part| !["", "."].contains(part)) {
            match part {
                ".." => _ = parts.pop(),
                _ => parts.push(part),
            }
        }
        if let [.., "importlib", "_bootstrap.py" | "_bootstrap_external.py"] = parts[..] {
            return Owner::Import;
        }
        let is_library = parts.iter().any(|part| PACKAGE_FOLDERS.contains(part))
            || SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
            || is_standard_library(&parts)
            || is_ticklines(&parts)
            || is_inductors(&parts)
            || self.is_installed_script(&parts);
        if is_library { Owner::Library } else { Owner::User }
    }

    /// Such as `torchrun`. The rest of a prefix may be the user's, as `/usr/src/app` is in a container.
    fn is_installed_script(&self, parts: &[&str]) -> bool {
        let [prefix @ .., "bin", file] = parts else { return false };
        let libraries = self.root.join(prefix.join("/")).join("lib");
        let mut entries = libraries.read_dir().into_iter().flatten().flatten();
        Path::new(file).extension() != Some("py".as_ref())
            && entries.any(|entry| entry.file_name().to_string_lossy().starts_with("python3"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn surroundings(arguments: &[&str]) -> Surroundings {
        let arguments: Vec<_> = ["python"].iter().chain(arguments).map(|&word| word.into()).collect();
        Surroundings::new("/nowhere".into(), "/nowhere".into(), &arguments)
    }

    #[test]
    fn a_files_name_tells_whose_it_is() {
        let hashed = format!("/scratch/ab/cab{}.py", "x".repeat(49));
        let users = [
            "/usr/src/app/train.py",
            "/home/a/project/src/package/model.py",
            "/home/a/lib/python3-tools/a.py",
            "/home/a/tickline/train.py",
            "/home/a/bin/train",
            "/env/lib/python3.12/site-packages/../../../../mine.py",
            "/tmp/ipykernel_12/345.py",
            "<ipython-input-3-abcdef>",
            "<python-input-0>",
            "<stdin>",
            "gone.py",
        ];
        let libraries = [
            "/opt/conda/lib/python3.11/threading.py",
            "/usr/local/lib/python3.14t/json/decoder.py",
            "/app/lib/python312.zip/os.py",
            "/home/a/project/.venv/lib/python3.12/site-packages/torch/nn/modules/linear.py",
            "/usr/lib/python3/dist-packages/yaml/reader.py",
            "/home/a/.cache/tickline/0123456789abcdef/_pytorch/steps.py",
            "/tmp/tickline-Ab12/_startup/sitecustomize.py",
            "/home/a/tickline/python/tickline/_ranges.py",
            "/tmp/torchinductor_a/xy/any.py",
            &hashed,
            "<eval_with_key>.3",
            "<frozen runpy>",
            "<string>",
            "template",
        ];
        let imports = ["<frozen importlib._bootstrap_external>", "/a/lib/python3.10/importlib/_bootstrap.py"];
        for (files, owner) in
            [(&users[..], Owner::User), (&libraries, Owner::Library), (&imports, Owner::Import)]
        {
            for file in files {
                assert_eq!(surroundings(&["a.py"]).place(file, "f", 1), (file.to_string(), owner));
            }
        }
    }

    #[test]
    fn only_what_the_command_defines_is_the_users_string() {
        let command =
            surroundings(&["-X", "utf8", "-uc", "@dataclass\nclass A:\n  async def work(self): pass"]);
        let owner = |name, line| command.place("<string>", name, line).1;
        assert_eq!([owner("A", 1), owner("A.work", 3)], [Owner::User; 2]);
        assert_eq!([owner("__init__", 3), owner("<lambda>", 1), owner("<module>", 1)], [Owner::Library; 3]);
        assert!(command.is_users_at_root("<string>", "<module>"));
        let spawned = ["-c", "from multiprocessing.spawn import spawn_main; spawn_main()"];
        for arguments in [&spawned[..], &["a.py", "-c", "x"], &["-m", "a", "-c", "x"], &["-c"]] {
            assert!(!surroundings(arguments).is_users_at_root("<string>", "<module>"));
        }
    }
}
