# conda env create -f environment.yml && conda activate texlib && ./run_all.sh
name: texlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  # The library. The -base packages leave out Qt and statsmodels.
  - anywidget>=0.9
  - filelock>=3.13
  - imagecodecs>=2026.3.6
  - joblib>=1.4
  - lazy-loader>=0.4
  - matplotlib-base>=3.9
  - numba>=0.61
  - numpy>=2.0
  - pandas>=2.2.2
  - pillow>=11
  - pooch>=1.8
  - rasterio>=1.4.3
  - scikit-image>=0.25
  - scikit-learn>=1.8
  - scipy>=1.14
  - seaborn-base>=0.13
  - threadpoolctl>=3.5
  - tifffile>=2026.3.3
  - tqdm>=4.66
  # The notebooks
  - jupyterlab>=4.2
  - nbconvert-core>=7.16.6
  - papermill>=2.6
  - pip
  - pip:
      - --editable .[notebooks,dask,test]
