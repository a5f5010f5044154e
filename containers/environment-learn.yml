# For -profile conda. As environment.yml, with the extra `learn`.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint ../requirements.txt
      - ..[learn]
