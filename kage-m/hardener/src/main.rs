//! `kage-cc`: a wrapper that makes GCC produce hardened objects.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use ravelin_kage_hardener::{CXX_EXTENSIONS, CXX_FLAGS, GCC_FLAGS, GCC_TARGET, harden};

const USAGE: &str = "\
Usage: kage-cc [COMPILER] [GCC ARGUMENTS]

Compiles C, C++ and assembly as COMPILER does (default: arm-none-eabi-gcc), and hardens the result.
In a Makefile: CC = kage-cc arm-none-eabi-gcc
For CMake: --toolchain kage-m/cmake/kage.cmake

Without -c or -S, it joins its inputs into one relocatable object. Give that, or a directory of
objects, to `cargo xtask build --board stm32l475 --app`, which links, scans and signs it.";

/// Options whose value is the next argument.
const WITH_VALUE: &[&str] = &[
    "-I",
    "-D",
    "-U",
    "-L",
    "-MF",
    "-MT",
    "-MQ",
    "-include",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-Xassembler",
    "--param",
];

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Default)]
struct Invocation {
    compiler: OsString,
    options: Vec<OsString>,
    sources: Vec<PathBuf>,
    objects: Vec<PathBuf>,
    output: Option<PathBuf>,
    /// Whether `.s` files go through the preprocessor too.
    preprocesses_assembly: bool,
}

fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = env::args_os().skip(1).collect();
    if arguments
        .first()
        .is_none_or(|first| first == "--help" || first == "-h")
    {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    let compiler = match arguments[0].to_string_lossy() {
        first
            if !first.starts_with('-')
                && (first.contains("gcc") || first.contains("g++"))
                && !is_input(Path::new(&*first)) =>
        {
            arguments.remove(0)
        }
        _ => "arm-none-eabi-gcc".into(),
    };
    match Invocation::parse(compiler, &arguments).and_then(|invocation| invocation.run(&arguments))
    {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("kage-cc: error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|found| extensions.iter().any(|each| found == *each))
}

fn is_input(path: &Path) -> bool {
    has_extension(path, &["c", "i", "s", "S"])
        || has_extension(path, CXX_EXTENSIONS)
        || is_object(path)
}

fn is_object(path: &Path) -> bool {
    has_extension(path, &["o", "obj", "a"])
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command
        .status()
        .map_err(|error| format!("cannot run {program}: {error}"))?;
    Ok(status
        .success()
        .then_some(())
        .ok_or(format!("{program} failed"))?)
}

impl Invocation {
    fn parse(compiler: OsString, arguments: &[OsString]) -> Result<Self> {
        let mut this = Self {
            compiler,
            ..Self::default()
        };
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let (text, path) = (argument.to_string_lossy(), Path::new(argument));
            if text == "-o" {
                this.output = Some(arguments.next().ok_or("-o needs a file name")?.into());
            } else if let Some(name) = text.strip_prefix("-o") {
                this.output = Some(name.into());
            } else if text == "-T" || text == "-Xlinker" {
                // The final link is not ours.
                arguments.next();
            } else if text == "-x"
                && arguments
                    .as_slice()
                    .first()
                    .is_some_and(|next| next == "assembler-with-cpp")
            {
                this.preprocesses_assembly = true;
                arguments.next();
            } else if WITH_VALUE.contains(&&*text) {
                this.options
                    .extend([argument].into_iter().chain(arguments.next()).cloned());
            } else if text.starts_with("-x") || !text.starts_with('-') && !is_input(path) {
                return Err(format!(
                    "cannot harden `{text}`; give .c, .cpp, .s, .S, .o or .a files by name"
                )
                .into());
            } else if text.starts_with('-') {
                this.options.push(argument.clone());
            } else if is_object(path) {
                this.objects.push(path.into());
            } else {
                this.sources.push(path.into());
            }
        }
        Ok(this)
    }

    fn has(&self, options: &[&str]) -> bool {
        self.options
            .iter()
            .any(|option| options.iter().any(|each| option == *each))
    }

    fn gcc(&self) -> Command {
        let mut command = Command::new(&self.compiler);
        command.args(GCC_TARGET);
        command
    }

    fn run(mut self, arguments: &[OsString]) -> Result<()> {
        if self.has(&["-E", "-M", "-MM", "-fsyntax-only"])
            || self.sources.len() + self.objects.len() == 0
        {
            return run(self.gcc().args(arguments));
        }
        let (stops_at_assembly, links) = (self.has(&["-S"]), !self.has(&["-S", "-c"]));
        if !links && self.output.is_some() && self.sources.len() > 1 {
            return Err("-o with -c or -S takes one source file".into());
        }
        let scratch = tempfile::tempdir()?;
        for (index, source) in self.sources.iter().enumerate() {
            let extension = if stops_at_assembly { "s" } else { "o" };
            let output = match &self.output {
                _ if links => scratch.path().join(format!("{index}.o")),
                Some(output) => output.clone(),
                None => Path::new(source.file_name().unwrap_or_default()).with_extension(extension),
            };
            let assembly = scratch.path().join("hardened.s");
            let hardened = harden(&self.compile(source, &assembly, &output)?)
                .map_err(|error| format!("{}: {error}", source.display()))?;
            if stops_at_assembly {
                fs::write(&output, hardened)?;
            } else {
                fs::write(&assembly, hardened)?;
                run(self.gcc().arg("-c").arg(&assembly).arg("-o").arg(&output))?;
            }
            self.objects.insert(index, output);
        }
        if links {
            let output = self.output.as_deref().unwrap_or(Path::new("a.out"));
            run(self
                .gcc()
                .args(["-r", "-nostdlib", "-o"])
                .arg(output)
                .args(&self.objects))?;
        }
        Ok(())
    }

    fn compile(&self, source: &Path, assembly: &Path, output: &Path) -> Result<String> {
        if has_extension(source, &["s"]) && !self.preprocesses_assembly {
            return Ok(fs::read_to_string(source)
                .map_err(|error| format!("{}: {error}", source.display()))?);
        }
        let mut command = self.gcc();
        command.args(
            self.options
                .iter()
                .filter(|option| *option != "-c" && *option != "-S"),
        );
        // Dependency files are named after the real output, not after our temporary one.
        if self.has(&["-MD", "-MMD"]) {
            let given = |prefix| {
                self.options
                    .iter()
                    .any(|each| each.to_string_lossy().starts_with(prefix))
            };
            if !given("-MF") {
                command.arg("-MF").arg(output.with_extension("d"));
            }
            if !given("-MT") && !given("-MQ") {
                command.arg("-MQ").arg(output);
            }
        }
        command.args(GCC_FLAGS);
        if has_extension(source, CXX_EXTENSIONS) {
            command.args(CXX_FLAGS);
        }
        match has_extension(source, &["s", "S"]) {
            true => command.args(["-E", "-x", "assembler-with-cpp"]),
            false => command.arg("-S"),
        };
        run(command.arg(source).arg("-o").arg(assembly))?;
        Ok(String::from_utf8_lossy(&fs::read(assembly)?).into_owned())
    }
}
