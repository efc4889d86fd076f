site_name: napari-waveseg
site_description: Outline cancer on whole-slide images. For research use only.
copyright: For research use only. The code is BSD-3-Clause; the bundled weights are for non-commercial research.

theme:
  name: material
  font: false # web fonts would tell another host who is reading
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

use_directory_urls: false # so that it can be read from the disk
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - Installing: installing.md
      - A five-minute tour: walkthrough.md
  - Working:
      - Reviewing: viewer.md
      - Scoring and tuning: tuning.md
      - Training: training.md
      - Cohorts: cohorts.md
  - Formats:
      - Slides: slides.md
      - Annotations: annotations.md
      - Manifests: manifests.md
      - Exports: exports.md
      - Stored files: files.md
      - Limits: limits.md
      - Privacy: privacy.md
  - Method and figures:
      - The method: method.md
      - Artefacts: artefacts.md
      - Accuracy: accuracy.md
      - The paper's comparison: comparison.md
      - Speed: speed.md
  - Programming:
      - Python API: api.md
      - Architecture: architecture.md
      - Extending: extending.md
