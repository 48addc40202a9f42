fn main() -> std::process::ExitCode {
    thunderjar::ctl_main()
}
