fn main() -> std::process::ExitCode {
    thunderjar::coordinator_main()
}
