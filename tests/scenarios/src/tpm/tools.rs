//! The integration tests of `tpm2-tools`, from Debian's source, run with Debian's programs.
//!
//! Each test has a new TPM, behind `tpm2-abrmd` on a bus of its own. `TPM_TOOLS_TESTS` may name the
//! only tests to run, with spaces between them.

use std::any::Any;
use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use ravelin_scenarios::{Case, Result, ensure};
use ravelin_tool::provision::{self, HostPrograms};
use ravelin_tool::{files, process};
use ravelin_tpm::Hash;

use super::servers::{self, Daemon, Simulator, wait_until};

pub const PACKAGES: &[&str] = &[
    "dbus-daemon",
    "libtss2-tcti-swtpm0t64",
    "libtss2-tcti-tabrmd0",
    "openssl",
    "python3-yaml",
    "tpm2-abrmd",
    "tpm2-tools",
    "xxd",
];

/// The first needs a vendor's server. The others use no TPM: they need fixtures that the source
/// lacks, or headers, or only compare the source with the manual.
const NOT_RUN: &[&str] = &[
    "getekcertificate",
    "eventlog",
    "rc_decode",
    "toggle_options",
];

/// It needs `PCR_Allocate`, but the banks are the platform's.
const FAILING: &[&str] = &["pcrallocate"];

const BUS: &str = r#"<busconfig>
  <type>session</type>
  <listen>unix:path=bus</listen>
  <policy context="default">
    <allow send_destination="*"/> <allow receive_sender="*"/> <allow own="*"/>
  </policy>
</busconfig>"#;

type Server = fn(&Path) -> Result<Box<dyn Any>>;

pub fn tools_tests_pass(case: &Case) -> Result<()> {
    // Many of the tests take a SHA-1 bank for granted.
    let banks: Server = |directory| {
        Ok(Box::new(Simulator::start(
            directory,
            &[Hash::Sha1, Hash::Sha256],
        )?))
    };
    let mut failed = run_all(case, banks)?;
    failed.retain(|name| !FAILING.contains(&name.as_str()));
    ensure!(
        failed.is_empty(),
        "{failed:?} failed: see their logs in {}",
        case.dir().display()
    );
    Ok(())
}

/// The control: what fails here too is no fault of our TPM's.
pub fn tools_tests_on_swtpm(case: &Case) -> Result<()> {
    let failed = run_all(case, |directory| Ok(Box::new(servers::swtpm(directory)?)))?;
    ensure!(
        failed.is_empty(),
        "{failed:?} failed: see their logs in {}",
        case.dir().display()
    );
    Ok(())
}

/// Prints each verdict's tests, and gives those that failed.
fn run_all(case: &Case, server: Server) -> Result<Vec<String>> {
    let suite = Suite::new(case)?;
    let only = env::var("TPM_TOOLS_TESTS").ok();
    let mut verdicts = BTreeMap::<_, Vec<_>>::new();
    for test in files::walk(suite.tests())? {
        let name = test
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        if only
            .as_ref()
            .is_some_and(|only| !only.split(' ').any(|each| each == name))
        {
            continue;
        }
        let verdict = match name.as_str() {
            name if NOT_RUN.contains(&name) => "not run",
            _ => suite.run(&test, server, &case.path(&format!("{name}.log")))?,
        };
        verdicts.entry(verdict).or_default().push(name);
    }
    for (verdict, names) in &verdicts {
        println!("{} {verdict}: {}", names.len(), names.join(" "));
    }
    ensure!(!verdicts.is_empty(), "no test has such a name");
    Ok(verdicts.remove("failed").unwrap_or_default())
}

struct Suite {
    programs: HostPrograms,
    /// A copy of the source, because tests write to it.
    source: PathBuf,
    /// Scripts that start Debian's programs.
    bin: PathBuf,
}

impl Suite {
    fn new(case: &Case) -> Result<Self> {
        let suite = Self {
            programs: HostPrograms::of(PACKAGES)?,
            source: case.path("source"),
            bin: case.path("bin"),
        };
        let source = provision::debian_source("tpm2-tools")?;
        process::output(
            process::command("cp")
                .arg("-R")
                .args([&source, &suite.source]),
        )?;
        for program in ["tpm2", "openssl", "python3", "xxd"] {
            suite
                .programs
                .write_launcher(&format!("usr/bin/{program}"), &suite.bin)?;
        }
        // It runs the tool whose name it is called by.
        let launcher = fs::read_to_string(suite.bin.join("tpm2"))?;
        files::write_executable(
            suite.bin.join("tpm2"),
            launcher.replace("--argv0 tpm2", r#"--argv0 "$0""#),
        )?;
        for path in suite.programs.root().files_of("tpm2-tools")? {
            if let Some(tool) = path.strip_prefix("/usr/bin/tpm2_") {
                symlink("tpm2", suite.bin.join(format!("tpm2_{tool}")))?;
            }
        }
        Ok(suite)
    }

    fn tests(&self) -> PathBuf {
        self.source.join("test/integration/tests")
    }

    /// Gives a command nothing of this environment, so that it can find no TPM but the test's.
    fn confine(&self, mut command: Command, directory: &Path, log: &File) -> Result<Command> {
        let (helpers, root) = (self.source.join("test/integration"), self.programs.root());
        let path = [
            &self.bin,
            &helpers,
            Path::new("/usr/bin"),
            Path::new("/bin"),
        ];
        let tcti = "tabrmd:bus_type=session";
        command
            .env_clear()
            .env("PATH", env::join_paths(path)?)
            .env(
                "DBUS_SESSION_BUS_ADDRESS",
                format!("unix:path={}/bus", directory.display()),
            )
            .envs([("TPM2TOOLS_TCTI", tcti), ("TPM2TOOLS_TEST_TCTI", tcti)])
            .env("TPM2TOOLS_TEST_PERSISTENT", "true")
            .env("TPM2_TOOLS_TEST_FIXTURES", helpers.join("fixtures"))
            .envs(["srcdir", "abs_srcdir", "abs_builddir"].map(|name| (name, &self.source)))
            .envs(["HOME", "TMPDIR"].map(|name| (name, directory)))
            .env("OPENSSL_CONF", root.file("etc/ssl/openssl.cnf")?)
            .env("PYTHONHOME", root.file("usr")?)
            .env("PYTHONPYCACHEPREFIX", self.source.join("python-cache"))
            .current_dir(directory)
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        Ok(command)
    }

    fn run(&self, test: &Path, server: Server, log: &Path) -> Result<&'static str> {
        // A socket's path must be short.
        let (temporary, log) = (tempfile::tempdir()?, File::create(log)?);
        let directory = temporary.path();
        let program = |path: &str| self.confine(self.programs.command(path)?, directory, &log);
        let _tpm = server(directory)?;

        files::write(directory.join("bus.conf"), BUS)?;
        let _bus = Daemon::start(program("usr/bin/dbus-daemon")?.arg("--config-file=bus.conf"))?;
        wait_until("the bus", || directory.join("bus").exists())?;
        let tcti = format!("--tcti=swtpm:path={}", servers::socket(directory).display());
        let mut manager = program("usr/sbin/tpm2-abrmd")?;
        let _manager = Daemon::start(manager.args(["--session", "--allow-root", &tcti]))?;
        let mut probe = program("usr/bin/tpm2")?;
        probe.args(["gettestresult"]);
        wait_until("tpm2-abrmd", || {
            probe.status().is_ok_and(|status| status.success())
        })?;

        let mut shell = self.confine(process::command("timeout"), directory, &log)?;
        shell
            .args(["900", "bash"])
            .arg(test)
            .stdin(std::process::Stdio::null());
        // Automake's code for a skip is 77.
        Ok(match shell.status()?.code() {
            Some(0) => "passed",
            Some(77) => "skipped",
            _ => "failed",
        })
    }
}
