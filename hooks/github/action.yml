name: git panel
description: Verify the signed receipts of a change, or have a board of AI reviewers read it.
branding:
  icon: users
  color: gray-dark

inputs:
  mode:
    description: >-
      "verify" checks receipts and needs no key. "review" runs the board of the base commit; with GITHUB_TOKEN in the
      step's environment, it also keeps a comment on the pull request. "rerun" is for the event issue_comment: it
      starts the pull request's own run again, which then reads the comment.
    default: verify
  board:
    description: The board for "review". By default, the one that the base commit's .panel.toml names.
    default: ""
  base:
    description: The commit whose policy applies. By default, the base of the pull request or the tip before the push.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  head:
    description: The last commit of the change.
    default: ${{ github.event.pull_request.head.sha || github.sha }}
  program:
    description: A git-panel that is already installed. By default the action installs its own version.
    default: ""

outputs:
  sarif:
    description: The SARIF file of a review, for github/codeql-action/upload-sarif.
    value: ${{ steps.panel.outputs.sarif }}
  reports:
    description: The folder with all the reports of a review.
    value: ${{ steps.panel.outputs.reports }}

runs:
  using: composite
  steps:
    # Inputs reach the script as variables. None is ever part of a shell line.
    - id: panel
      shell: bash
      run: sh "$GITHUB_ACTION_PATH/run.sh"
      env:
        PANEL_ACTION_MODE: ${{ inputs.mode }}
        PANEL_ACTION_BOARD: ${{ inputs.board }}
        PANEL_ACTION_BASE: ${{ inputs.base }}
        PANEL_ACTION_HEAD: ${{ inputs.head }}
        PANEL_ACTION_PROGRAM: ${{ inputs.program }}
