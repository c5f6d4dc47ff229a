<?xml version="1.0"?>
<opencv_storage>
<annex_SignatureSearcher>
  <formatVersion>1</formatVersion>
  <signatures>
    2 2 2 104 105 1 2 52 63</signatures></annex_SignatureSearcher>
</opencv_storage>
