# Fails a pull request whose agent set-up does worse than the one on the target branch.
# It expects tasks in bench/tasks, and the prompts and experiment of thunderjar.toml beside this file.
name: Instructions

on:
  pull_request:
    paths: ["**/CLAUDE.md", AGENTS.md, ".claude/**", .mcp.json]

permissions:
  contents: read

jobs:
  compare:
    # A fork's pull request gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # Tasks start from past commits.
          persist-credentials: false

      - name: Install Thunderjar and the agent
        env:
          SOURCE: ${{ vars.THUNDERJAR_GIT_URL }}
        run: |
          cargo install --locked --git "$SOURCE" thunderjar
          npm install --global @anthropic-ai/claude-code

      - name: Compare the two versions
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          git tag --force before-this-change "$BASE"
          thunderjar run instructions --until-settled --trials 10 --fail-on-regression --budget 100 -j 4

      - name: Write the summary and the report
        if: ${{ !cancelled() }}
        run: |
          thunderjar export --format markdown >> "$GITHUB_STEP_SUMMARY"
          thunderjar export --format html --output report.html

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report.html
