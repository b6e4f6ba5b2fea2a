# For Gitea and Forgejo. Save as .gitea/workflows/panel.yml, and require the status `panel / check (pull_request)`.
# Replace HOST and OWNER with the place where you host git panel, and COMMIT with one that you trust.
# After a `/panel` comment, run the job again.
name: panel
on:
  pull_request:
    types: [opened, reopened, synchronize, edited]  # edited: the body holds the criteria

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          token: ${{ secrets.PANEL_TOKEN }}  # to send the job's own receipt
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -I -m pip install git+https://HOST/OWNER/git-panel@COMMIT
      # Leave out this step and the API keys, if members are to sign for everything.
      - run: npm install --global @openai/codex @anthropic-ai/claude-code --allow-scripts=@anthropic-ai/claude-code
        working-directory: ${{ runner.temp }}
      - run: git panel ci --receipts ${PANEL_SIGNING_KEY:+--attest} --board ci --pull-request "$NUMBER" "origin/$GITHUB_BASE_REF..HEAD"
        env:
          NUMBER: ${{ github.event.number }}
          GITHUB_TOKEN: ${{ secrets.PANEL_TOKEN }}
          PANEL_SIGNING_KEY: ${{ secrets.PANEL_SIGNING_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
