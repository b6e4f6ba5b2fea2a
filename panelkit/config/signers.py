"""The files of the policy commit that list who may sign a receipt, by the scheme of the signature."""

SIGNERS = {"SSH": ".panel-signers", "PGP": ".panel-signers.asc"}
