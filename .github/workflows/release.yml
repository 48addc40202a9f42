# A tag such as v0.1.0 makes a draft release with the four programs for each platform.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # Built on an older Linux, the programs run on more of them.
        include:
          - { runner: ubuntu-22.04, platform: linux-x86_64, sandbox: auto }
          - { runner: ubuntu-22.04-arm, platform: linux-aarch64, sandbox: auto }
          - { runner: macos-latest, platform: macos-aarch64, sandbox: none }
    runs-on: ${{ matrix.runner }}
    env:
      NAME: thunderjar-${{ github.ref_name }}-${{ matrix.platform }}
      THUNDERJAR_SANDBOX: ${{ matrix.sandbox }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build, and try the demo
        run: |
          rustup default 1.100
          cargo install --locked --no-track --path cli --root "$NAME"
          test "$("$NAME/bin/thunderjar" --version)" = "thunderjar ${GITHUB_REF_NAME#v}"
          "$NAME/bin/thunderjar" demo
      - name: Pack
        run: |
          "$NAME/bin/thunderjar" man "$NAME/share/man/man1"
          mkdir "$NAME/share/completions"
          for program in thunderjar thunderjar-ctl thunderjar-coordinator thunderjar-worker; do
            for shell in bash fish zsh; do
              "$NAME/bin/thunderjar" completions "$shell" "$program" > "$NAME/share/completions/$program.$shell"
            done
          done
          cp LICENSE README.md CHANGELOG.md "$NAME"
          tar -czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.NAME }}
          path: ${{ env.NAME }}.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --notes "See CHANGELOG.md." -- *.tar.gz SHA256SUMS
