format: jb-book
root: book/index
parts:
  - caption: Theory
    chapters:
      - file: notebooks/policy_compression
      - file: notebooks/explains
      - file: notebooks/measuring_complexity
  - caption: People compress
    chapters:
      - file: book/play
      - file: notebooks/task1
      - file: notebooks/task2
      - file: notebooks/set_size
      - file: notebooks/task3
      - file: notebooks/individual_differences
  - caption: Learning
    chapters:
      - file: notebooks/learning_models
      - file: notebooks/fitting
      - file: notebooks/model_comparison
      - file: notebooks/recovery
  - caption: Considering few actions
    chapters:
      - file: notebooks/consideration_sets
      - file: notebooks/subsampling
      - file: notebooks/deadline
  - caption: Beyond the papers
    chapters:
      - file: notebooks/cost_or_habit
      - file: notebooks/seven_experiments
      - file: notebooks/errors
      - file: notebooks/price
  - caption: Use it
    chapters:
      - file: notebooks/your_own_data
      - file: notebooks/planning
  - caption: Check the papers
    chapters:
      - file: book/findings
      - file: book/verdicts
      - file: notebooks/scorecard
      - file: notebooks/published_fits
      - file: book/figures
  - caption: Manual
    chapters:
      - file: book/trials
      - file: book/report
      - file: book/calibration
      - file: book/models
      - file: book/populations
      - file: notebooks/within_people
      - file: book/checking
      - file: book/api
      - file: book/glossary
      - file: book/building
      - file: book/editing
      - file: book/benchmarks
      - file: book/changelog
      - file: book/references
