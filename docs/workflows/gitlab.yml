# Add to .gitlab-ci.yml, and turn on "Pipelines must succeed".
# Replace HOST and OWNER with the place where you host git panel, and COMMIT with one that you trust.
# For the board to read what receipts do not cover, install its CLIs or seat `openai` endpoints, and add the API keys
# as variables. With the variable PANEL_SIGNING_KEY the job signs for that, and its token must be allowed to push.
panel:
  image: python:3.13
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: 0
  script:
    - python -I -m pip install git+https://HOST/OWNER/git-panel@COMMIT
    - git panel ci --receipts ${PANEL_SIGNING_KEY:+--attest} --board ci --reports panel "$CI_MERGE_REQUEST_DIFF_BASE_SHA..HEAD"
  artifacts:
    when: always
    paths: [panel]
