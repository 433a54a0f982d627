fn main() -> std::process::ExitCode {
    kenaz::cli::main()
}
