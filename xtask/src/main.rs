//! `cargo xtask`.

fn main() -> std::process::ExitCode {
    ravelin_tool::verbs::main()
}
