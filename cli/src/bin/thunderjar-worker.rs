fn main() -> std::process::ExitCode {
    thunderjar::worker_main()
}
