# The framework does not say which stage is running, so each job has an id of its own.
- id: panel-push
  name: git panel (push)
  description: Blocks a push until the board of reviewers agrees.
  entry: git-panel hook panel-push
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"
- id: panel-merge
  name: git panel (merge)
  description: Blocks a merge, or the commit that concludes one, until the board of reviewers agrees.
  entry: git-panel hook panel-merge
  language: python
  stages: [pre-merge-commit, pre-commit]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"
- id: panel-commit
  name: git panel (commit)
  description: Blocks every commit until the board of reviewers agrees.
  entry: git-panel hook panel-commit
  language: python
  stages: [pre-commit]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: "3.2.0"
