name: policy-compression
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - make
  - pip
  - pip:
      - --requirement requirements.txt
      - --editable .
