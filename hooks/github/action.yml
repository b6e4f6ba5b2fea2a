name: git panel
description: Accept what signed receipts cover, and have a board of AI reviewers read the rest.
branding:
  icon: users
  color: gray-dark

inputs:
  mode:
    description: >-
      "check" accepts what receipts cover and reviews the rest. "verify" only checks receipts, and "review" has the board
      read all of the change. With GITHUB_TOKEN in the step's environment, "check" and "review" keep a comment on the
      pull request. "rerun" is for the event issue_comment: it starts the pull request's own run again.
    default: verify
  board:
    description: The board for "check" and "review". By default, the one that the base's .panel.toml names.
    default: ""
  signing-key:
    description: A private SSH key that .panel-signers lists. With it, "check" and "review" sign a receipt for a pass.
    default: ""
  base:
    description: >-
      The commit whose policy applies. By default, the target branch as it was checked out, or the tip before the push.
    default: ${{ github.base_ref && format('origin/{0}', github.base_ref) || github.event.merge_group.base_sha || github.event.before }}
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
        PANEL_ACTION_KEY: ${{ inputs.signing-key }}
        PANEL_ACTION_BASE: ${{ inputs.base }}
        PANEL_ACTION_HEAD: ${{ inputs.head }}
        PANEL_ACTION_PROGRAM: ${{ inputs.program }}
