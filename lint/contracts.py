"""A contract for import-linter: no package reaches into the private files of another."""

from importlinter import Contract, ContractCheck, output


class PrivateFiles(Contract):
    def check(self, graph, verbose):
        found = [
            f"{importer} -> {imported}"
            for importer in sorted(graph.modules)
            for imported in graph.find_modules_directly_imported_by(importer)
            if importer.split(".")[:2] != imported.split(".")[:2]
            and any(name.startswith("_") for name in imported.split(".")[2:])
        ]
        return ContractCheck(kept=not found, metadata={"imports": found})

    def render_broken_contract(self, check):
        for line in check.metadata["imports"]:
            output.print_error(f"{line}: export it from its package's __init__ instead.")
