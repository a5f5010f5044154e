# For -profile conda. It installs this checkout, and paths are from this file's folder.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint ../requirements.txt
      - ..
