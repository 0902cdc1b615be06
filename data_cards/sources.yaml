# What a card says of other people's work. A work is listed when a part of the build credits it, or
# when one of its roles here applies.
suve:
  name: SUVE
  url: https://arxiv.org/abs/2403.11506
  roles:
    method: The way of making the pairs. None of its authors' files is used.
    imported: The clips were imported from its folder layout.
  terms: Its authors' README gives a citation, and states no licence for their data.
  citation: |
    @article{du2024suve,
      title = {End-To-End Underwater Video Enhancement: Dataset and Model},
      author = {Du, Dazhao and Li, Enhan and Si, Lingyu and Xu, Fanjiang and Niu, Jianwei},
      journal = {arXiv preprint arXiv:2403.11506},
      year = {2024}
    }
nyu:
  name: NYU-Depth V2
  url: https://cs.nyu.edu/~fergus/datasets/nyu_depth_v2.html
  roles:
    imported: The clean frames, if these clips are the published SUVE.
  terms: >-
    Its page is reported to state no licence and to ask for a citation. The licence labels on its
    mirrors are the uploaders' own.
  citation: |
    @inproceedings{silberman2012nyu,
      title = {Indoor Segmentation and Support Inference from {RGBD} Images},
      author = {Silberman, Nathan and Hoiem, Derek and Kohli, Pushmeet and Fergus, Rob},
      booktitle = {European Conference on Computer Vision},
      year = {2012}
    }
uwnr:
  name: UWNR
  url: https://arxiv.org/abs/2203.11006
  roles:
    imported: The renderer, if these clips are the published SUVE.
  terms: Its repository states no licence for its code or its checkpoint.
  citation: |
    @article{ye2022uwnr,
      title = {Underwater Light Field Retention: Neural Rendering for Underwater Imaging},
      author = {Ye, Tian and Chen, Sixiang and Liu, Yun and Chen, Erkang and Ye, Yi and Li, Yuche},
      journal = {arXiv preprint arXiv:2203.11006},
      year = {2022}
    }
uieb:
  name: UIEB
  url: https://arxiv.org/abs/1901.05495
  roles:
    generator: The styles were drawn from statistics of its photos.
    imported: The styles, if these clips are the published SUVE.
  terms: Reported as for academic use only, and not to be redistributed. None of its photos is included.
  research_only: true
  citation: |
    @article{li2019uieb,
      title = {An Underwater Image Enhancement Benchmark Dataset and Beyond},
      author = {Li, Chongyi and others},
      journal = {arXiv preprint arXiv:1901.05495},
      year = {2019}
    }
lsui:
  name: LSUI
  url: https://arxiv.org/abs/2111.11843
  roles:
    generator: The styles were drawn from statistics of its photos.
  terms: >-
    Its authors ask for a citation, and name no terms for the photos apart from their project's MIT
    licence; treat it as for research use. None of its photos is included.
  research_only: true
  citation: |
    @article{peng2023lsui,
      title = {U-Shape Transformer for Underwater Image Enhancement},
      author = {Peng, Lintao and Zhu, Chunli and Bian, Liheng},
      journal = {IEEE Transactions on Image Processing},
      volume = {32},
      pages = {3066--3079},
      year = {2023}
    }
