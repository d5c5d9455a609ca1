site_name: permlearn
site_description: Machine learning with rankings
theme: readthedocs
nav:
  - index.md
  - conventions.md
  - Guides: [label-ranking.md, items.md, tagging.md, choosing-an-algorithm.md, explaining.md, kernels.md, signatures.md, consensus.md, comparing-methods.md, leaderboard.md, forecasts.md, next-comparisons.md, groups.md, effects.md, report.md, models.md, mallows.md, election.md]
  - Reference: [formats.md, cli.md, saved-models.md, scale.md, benchmarks.md, api.md]
  - About: [papers.md, architecture.md]
  - Appendix:
      - results/label-ranking.md
      - results/awkward.md
      - results/embeddings.md
      - results/choices.md
      - results/tags.md
      - results/outcomes.md
      - results/rank-inputs.md
      - results/genes.md
      - results/kernels.md
      - results/ordering.md
      - results/leaderboard.md
      - results/forecasts.md
      - results/next-comparisons.md
      - results/validity.md
      - results/findings.md
      - results/methods.md
      - results/covariates.md
      - results/clusters.md
      - results/permutations.md
      - results/densities.md
      - results/scale.md
      - results/files.md
      - results/startup.md
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            inherited_members: true
            filters: ["!^_", "^__call__$"]
            show_root_heading: true
            show_source: false
            show_bases: false
