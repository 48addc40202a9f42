fn main() -> std::process::ExitCode {
    thunderjar::thunderjar_main()
}
