.PHONY: docs test-docs

docs: dependencies ## Write the list of other compilers' bugs again, from corpus/
	.venv/bin/python scripts/list_bugs.py > docs/generated/bugs.md

test-docs: setup ## Run the manual's examples, the slow ones too
	FISSURE=.venv/bin/fissure .venv/bin/python -m pytest -q tests/docs --slow
